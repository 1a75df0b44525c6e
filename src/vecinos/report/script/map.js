// A row's neighbours around it, to scale. It is drawn from their places alone, with no tiles.

const MAP_RADIUS = 100; // of the outer ring, in the drawing's units
const MAP_MARGIN = 26;
const SMALLEST_RING = 0.01; // in kilometres

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat());
  return made;
}

const hasPlace = (voter) => Boolean(voters.east) && voters.east[voter] !== null;
const kilometresOf = (voter) => Math.hypot(voters.east[voter], voters.north[voter]);

/** The least round distance that is no shorter than this one. */
function roundedUp(kilometres) {
  const power = 10 ** Math.floor(Math.log10(kilometres));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= kilometres * (1 - 1e-9));
}

function ring(kilometres, radius) {
  const decimals = (String(Number(kilometres.toPrecision(2))).split(".")[1] ?? "").length;
  const label = `${numberText(kilometres, { decimals, grouped: true })} km`;
  return [
    shape("circle", { class: "ring", r: radius }),
    shape("text", { class: "scale", y: radius + 8 }, label),
  ];
}

function map(row) {
  const placed = votersOf(row).filter(hasPlace);
  if (!placed.length) return null;
  const reach = roundedUp(placed.map(kilometresOf).reduce((a, b) => Math.max(a, b), SMALLEST_RING));
  const marker = (voter) => {
    const [x, y] = [voters.east[voter], -voters.north[voter]].map((km) => (km * MAP_RADIUS) / reach);
    return shape(
      "g",
      { class: "marker", transform: `translate(${x} ${y})` },
      shape("title", {}, neighbourName(row, voter)),
      shape("circle", { r: 7 }),
      shape("text", {}, rankOf(row, voter)),
    );
  };
  const half = MAP_RADIUS + MAP_MARGIN;
  const viewBox = [-half, -half, 2 * half, 2 * half].join(" ");
  const drawing = shape(
    "svg",
    { viewBox, role: "img", "aria-label": words.map },
    ring(reach, MAP_RADIUS),
    ring(reach / 2, MAP_RADIUS / 2),
    shape("text", { class: "scale", y: -MAP_RADIUS - 15 }, `↑ ${words.north}`),
    shape("path", { class: "centre", d: "M0 -11 L11 0 L0 11 L-11 0 Z" }),
    placed.reverse().map(marker), // The heaviest is drawn last, on top.
  );
  const caption = [words.map, placed.length < votersOf(row).length && words.unplaced];
  return element(
    "figure",
    { class: "map" },
    drawing,
    element("figcaption", { class: "aside" }, caption.filter(Boolean).join(" ")),
  );
}
