"""How soon the app shows a rejection or a changed value, with 100,000 training rows.

    python benchmarks/app.py [--method auto|plain] [--folder FOLDER]

Times are taken in Chromium, from the event to the frame after the new price is drawn. The models
are kept in the folder, so that a second run only measures.
"""

import argparse
import datetime as dt
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from running_app import started

from vecinos import workflows
from vecinos.notices import ignore, listening

N_ROWS, N_QUERIES, N_ROWS_OPENED, N_CHANGES = 100_000, 1000, 5, 4
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
TIMED = """async ([selector, value]) => {
    const control = document.querySelector(selector);
    const drawn = new Promise((resolve) => {
        const summary = document.querySelector(".detail .summary");
        new MutationObserver(resolve).observe(summary, { childList: true });
    });
    const start = performance.now();
    if (value === null) control.click();
    else control.value = value, control.dispatchEvent(new Event("input", { bubbles: true }));
    await drawn;
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
}"""


def sales(n_rows, seed):
    rng = np.random.default_rng(seed)
    sqft, days = rng.lognormal(7.3, 0.3, n_rows).round(), rng.integers(730, size=n_rows)
    lat, lon = rng.uniform(43.5, 44.5, n_rows), rng.uniform(-94.5, -93.5, n_rows)
    worth = 150 * sqft * (1.3 + 0.3 * np.sin(20 * lat) * np.cos(20 * lon)) * (1 + days / 7000)
    return pl.DataFrame(
        {
            "parcel_id": [f"P-{seed}-{n}" for n in range(n_rows)],
            "city": [f"City {n}" for n in ((lat - 43.5) * 10).astype(int)],
            "sqft": sqft.astype(int),
            "beds": (sqft / 500 + rng.random(n_rows)).astype(int),
            "baths": rng.integers(1, 4, n_rows),
            "built": rng.integers(1950, 2023, n_rows),
            "date": [dt.date(2023, 1, 1) + dt.timedelta(day) for day in days.tolist()],
            "lat": lat.round(5),
            "lon": lon.round(5),
            "price": (worth * rng.lognormal(0, 0.08, n_rows)).round(-2),
        }
    )


def model_in(folder, method):
    if not (model := folder / f"{method}.vecinos").exists():
        sales(N_ROWS, 0).write_csv(folder / "sales.csv")
        with listening(ignore):
            workflows.train(folder / "sales.csv", "price", model, auto=method == "auto")
    return model


def measure(page):
    times = {"a rejection": [], "a value, comparables free": [], "a value, comparables held": []}
    for at in range(N_ROWS_OPENED):
        page.locator("#rows .row").nth(at).click()
        page.get_by_text("Try other values").click()
        for _ in range(N_CHANGES):
            times["a rejection"].append(page.evaluate(TIMED, ["[data-reject]", None]))
        for name, is_held in (list(times)[1], "false"), (list(times)[2], "true"):
            page.locator(f"[name=holds_neighbors][value={is_held}]").check()
            page.wait_for_timeout(300)
            for size in range(1000, 1000 + 300 * N_CHANGES, 300):
                times[name].append(page.evaluate(TIMED, [".trial [data-key=sqft]", str(size)]))
        page.locator("#rows .row").nth(at).click()
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", choices=["auto", "plain"], action="append")
    parser.add_argument("--folder", type=Path, default=Path(__file__).parent / ".cache" / "app")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    houses = sales(N_QUERIES, 1).drop("price").write_csv().encode()
    for method in arguments.method or ["auto", "plain"]:
        model = model_in(arguments.folder, method)
        with (
            tempfile.TemporaryDirectory() as folder,
            started(Path(folder), model) as app,
            sync_playwright() as playwright,
        ):
            app.settled()
            app.give("queries", "houses.csv", houses)
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=QUIET
            )
            page = browser.new_page(locale="en-GB")
            page.goto(f"{app.address}#predict")
            for name, times in measure(page).items():
                print(
                    f"{method}, {name}: median {np.median(times):.0f} ms, worst {max(times):.0f} ms"
                )


if __name__ == "__main__":
    main()
