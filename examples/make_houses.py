"""Make up the sales and the houses to be valued that docs/how-to/comparables.md uses."""

from pathlib import Path

import numpy as np
import polars as pl

PRICE_PER_SQFT = {"Alder": 150, "Birch Hill": 210, "Cedar Bay": 290, "Dunmore": 120, "Elm": 175}
N_SOLD, N_UNSOLD = 900, 200

random, count = np.random.default_rng(0), N_SOLD + N_UNSOLD
city = random.choice(list(PRICE_PER_SQFT), count, p=[0.35, 0.25, 0.15, 0.2, 0.05])
sqft = np.rint(random.lognormal(7.35, 0.33, count)).astype(int)
beds = np.clip(np.rint(sqft / 550 + random.normal(0, 0.6, count)), 1, 6).astype(int)
built = random.integers(1950, 2021, count)
# Sales are spread over two years, and the unsold houses are all valued on the day after.
day = np.append(np.sort(random.integers(0, 730, N_SOLD)), np.full(N_UNSOLD, 730))
worth = sqft * np.array([PRICE_PER_SQFT[name] for name in city]) * (1 + (built - 1985) / 400)
houses = pl.DataFrame(
    {
        "parcel_id": [f"P-{number:05}" for number in random.choice(10**5, count, replace=False)],
        "city": city,
        "sqft": sqft,
        "beds": beds,
        "baths": np.clip(beds - random.integers(0, 2, count), 1, 4),
        "built": built,
        "date": np.datetime64("2023-01-01") + day,
        "price": (worth * random.lognormal(day / 10_000, 0.08)).round(-2).astype(int),
    }
)
houses.head(N_SOLD).write_csv(Path(__file__).with_name("sales.csv"))
houses.tail(N_UNSOLD).drop("price").write_csv(Path(__file__).with_name("houses.csv"))
