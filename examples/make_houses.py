"""Make up the sales and the houses to be valued that docs/how-to/comparables.md uses."""

from pathlib import Path

import numpy as np
import polars as pl

PRICE_PER_SQFT = {"Alder": 150, "Birch Hill": 210, "Cedar Bay": 290, "Dunmore": 120, "Elm": 175}
# Each city's centre, in kilometres east and north of the origin.
CENTRES = {"Alder": (0, 0), "Birch Hill": (14, 6), "Cedar Bay": (25, -7), "Dunmore": (-13, 9)}
CENTRES["Elm"] = (3, -15)
ORIGIN, KM_PER_DEGREE = np.array([44.0, -94.0]), np.array([111.2, 80.0])
STREETS = ["Mill", "Orchard", "Lake", "Chapel", "Station", "Meadow", "Bridge", "Quarry", "Park"]
N_SOLD, N_UNSOLD, N_NEW = 900, 200, 12
FIRST_DAY, DAYS, DAY_OF_VALUATION = np.datetime64("2023-01-01"), 730, 762


def made_up(count, draw_days, random):
    city = random.choice(list(PRICE_PER_SQFT), count, p=[0.35, 0.25, 0.15, 0.2, 0.05])
    sqft = np.rint(random.lognormal(7.35, 0.33, count)).astype(int)
    beds = np.clip(np.rint(sqft / 550 + random.normal(0, 0.6, count)), 1, 6).astype(int)
    built, day = random.integers(1950, 2021, count), draw_days(random)
    worth = sqft * np.array([PRICE_PER_SQFT[name] for name in city]) * (1 + (built - 1985) / 400)
    parcels = random.choice(10**5, count, replace=False)
    baths = np.clip(beds - random.integers(0, 2, count), 1, 4)
    premium = random.normal(size=count)
    price = worth * np.exp(day / 10_000 + 0.08 * premium)
    # The houses that fetch a premium tend to lie in the north of their city.
    east, north = random.normal(size=(2, count))
    offsets = 1.2 * np.column_stack([east, 0.7 * (north + premium)])
    kilometres = offsets + np.array([CENTRES[name] for name in city])
    lat, lon = (ORIGIN + kilometres[:, ::-1] / KM_PER_DEGREE).round(5).T
    numbers, streets = random.choice(2000, count, replace=False) + 1, random.choice(STREETS, count)
    return pl.DataFrame(
        {
            "parcel_id": [f"P-{number:05}" for number in parcels],
            "city": city,
            "sqft": sqft,
            "beds": beds,
            "baths": baths,
            "built": built,
            "date": FIRST_DAY + day,
            "address": [f"{n} {street} Road" for n, street in zip(numbers, streets, strict=True)],
            "lat": lat,
            "lon": lon,
            "price": price.round(-2).astype(int),
        }
    )


def two_years_and_the_valuation(random):
    return np.append(np.sort(random.integers(0, DAYS, N_SOLD)), np.full(N_UNSOLD, DAY_OF_VALUATION))


def the_next_month(random):
    return np.sort(random.integers(DAYS + 1, DAY_OF_VALUATION, N_NEW))


houses = made_up(N_SOLD + N_UNSOLD, two_years_and_the_valuation, np.random.default_rng(0))
new_sales = made_up(N_NEW, the_next_month, np.random.default_rng(1))
assert not set(new_sales["parcel_id"]) & set(houses["parcel_id"])
houses.head(N_SOLD).write_csv(Path(__file__).with_name("sales.csv"))
houses.tail(N_UNSOLD).drop("price").write_csv(Path(__file__).with_name("houses.csv"))
new_sales.write_csv(Path(__file__).with_name("new_sales.csv"))
