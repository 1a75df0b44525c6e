// The data of the page of predictions, and its values as text and as elements.
//
// predictions.py joins the files of this folder into one module, so each sees the names of the
// others, and is given `data` and `hooks`. predicted_rows.py makes the data. Only the app has hooks,
// which its report.d.ts lists. Users' text enters the page only as text nodes.

const byId = (id) => document.getElementById(id);
const { words, marks, voters, rest, prediction } = data;
const language = document.documentElement.lang;

const LONGEST_IN_TABLE = 30; // A cell with more characters wraps.
const LONGEST_IN_GRID = 13;
const MOST_DECIMALS = 9; // A number that needs more gets an exponent.
const PROPORTION = { type: "number", decimals: 1, unit: "proportion" };
const COUNT = { type: "number", decimals: 0, grouped: true };
const DAY = 86_400_000;

const say = (sentence, values) => sentence.replace(/\{(\w+)\}/g, (_, name) => values[name]);
const range = (start, stop) => Array.from({ length: stop - start }, (_, at) => start + at);
const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    // The app's policy forbids a style as an attribute, but not as a property.
    if (value && name === "style") made.style.cssText = value;
    else if (value) made.setAttribute(name, value);
  }
  made.append(...children.flat(Infinity).filter((child) => child || child === ""));
  return made;
}

/** Format a number. Intl is slow for a million cells, and its marks may differ from Python's. */
function numberText(value, style, signed = false) {
  const { decimals, grouped, unit, before = "", after = "" } = style;
  const [point, gap] = style.marks ?? [marks["."], marks[","]];
  const size = Math.abs(unit === "proportion" ? 100 * value : value);
  const isExtreme = decimals > MOST_DECIMALS || size >= 1e15;
  const digits = isExtreme ? size.toExponential(3) : size.toFixed(decimals);
  const sign = Number(digits) === 0 ? "" : value < 0 ? "-" : signed ? "+" : "";
  // A line may break at an exponent's hyphen, and not at a minus sign.
  const [whole, fraction] = (isExtreme ? digits.replace("-", "−") : digits).split(".");
  const thousands = grouped ? whole.replace(/\B(?=(\d{3})+$)/g, gap) : whole;
  const decimal = fraction ? point + fraction : "";
  return sign + before + thousands + decimal + (unit ? marks["%"] : after);
}

const days = new Intl.NumberFormat(language, {
  style: "unit",
  unit: "day",
  unitDisplay: "long",
  signDisplay: "always",
  maximumFractionDigits: 1,
});

function durationText(value, signed = false) {
  const seconds = Math.round(Math.abs(value) * 86_400);
  const parts = [seconds / 3600, (seconds / 60) % 60, seconds % 60];
  const sign = value < 0 ? "-" : signed ? "+" : "";
  return sign + parts.map((part) => String(Math.floor(part)).padStart(2, "0")).join(":");
}

/** A user's cell comes with its text. Only the model's own numbers are written here. */
function textAt(column, at) {
  if (column.texts) return column.texts[at] ?? "";
  const value = column.values[at];
  if (value === null) return "";
  return column.type === "text" ? column.levels[value] : numberText(value, column);
}

/** A line may break after an underscore, which is better than within a word. */
const breakable = (text) =>
  text.split(/(?<=_)/).map((part, at) => [at > 0 && element("wbr", {}), part]);

/** Put long text in a box in which it can wrap. A number is never broken. */
function wrapped(text, longest = LONGEST_IN_TABLE) {
  if (text.length <= longest || !/\p{L}{2}/u.test(text)) return text;
  return element("span", { class: "long" }, breakable(text));
}

const inGrid = (text) => wrapped(text, LONGEST_IN_GRID);
