"""The engine stands alone."""

import subprocess
import sys

SEARCH_WITH_EVERY_METRIC = """
import sys
import numpy as np
from vecinos.engine.distances.base import MetricSpec
from vecinos.engine.distances.registry import METRICS
from vecinos.engine.search import folds, nearest

values = (np.random.default_rng(0).random((40, 2)) < 0.5).astype(float)
for name in METRICS:
    spec = MetricSpec(
        name=name, scale="standard", weights=np.ones(2), column_names=("a", "b"),
        kinds=("numeric" if name == "haversine" else "binary",) * 2,
    )
    folds.FoldSearch(spec, values, 1).leave_each_out(np.arange(5), 3, 0.0, lambda *_: None)
print(sorted({"sklearn", "pandas", "polars"} & set(sys.modules)))
print(sorted({name.split(".")[1] for name in sys.modules if name.startswith("vecinos.")}))
"""


def test_it_loads_no_library_of_frames_or_models_and_nothing_above_it():
    command = [sys.executable, "-c", SEARCH_WITH_EVERY_METRIC]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    if "Compiling" in done.stderr:  # A run that compiles loads every package that has a kernel.
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    # Of `model`, the package's __init__ loads only the place for a hook.
    loaded = ["display", "engine", "errors", "language", "locales", "model", "phrase", "progress"]
    assert done.stdout == f"[]\n{loaded}\n", done.stderr
