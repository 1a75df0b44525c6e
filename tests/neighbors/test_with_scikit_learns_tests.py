"""scikit-learn's own tests of its neighbours, from its installed package, on our classes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn.neighbors

MODULES = "test_neighbors", "test_graph", "test_lof", "test_neighbors_pipeline"


@pytest.mark.slow
def test_they_pass_and_the_engine_answers(tmp_path):
    folder = Path(sklearn.neighbors.__file__).parent / "tests"
    plugins = "-p", "in_place_of_scikit_learn", "-p", "no:cacheprovider"
    paths = filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *plugins, *(folder / f"{m}.py" for m in MODULES)],
        cwd=tmp_path,
        # With one thread, scikit-learn's OpenMP does not spin beside the other job of the CI.
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
    counts = {what: int(n) for n, what in re.findall(r"(\d+) (passed|on the engine)", done.stdout)}
    assert counts["passed"] > 600
    assert counts["on the engine"] > 250
