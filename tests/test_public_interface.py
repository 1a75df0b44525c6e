"""What editors, type checkers and `help` show of the public names."""

import doctest
import inspect
import re
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from mypy import api as mypy

import vecinos
from vecinos.model.options import OPTIONS_OF, Options

ROOT = Path(__file__).parent.parent
PACKAGES = ["vecinos", *(f"vecinos.{name}" for name in vecinos._PACKAGES)]
NAMES = [
    f"{package}.{name}"
    for package in PACKAGES
    for name in import_module(package).__all__
    # `vecinos.neighbors` also passes on names of scikit-learn's.
    if getattr(getattr(import_module(package), name), "__module__", "").startswith("vecinos")
]


@pytest.mark.usefixtures("quietly")
@pytest.mark.parametrize("name", NAMES)
def test_each_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    package, _, last = name.rpartition(".")
    text = inspect.cleandoc(getattr(import_module(package), last).__doc__)
    assert "\nExamples\n--------\n" in text
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert tried and not failed


@pytest.mark.slow
def test_mypy_catches_a_misspelt_name_or_parameter(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    code = """
import vecinos
vecinos.KNNClasifier()
vecinos.KNNClassifier(wieghts=1)
vecinos.AutoKNNRegressor().fit([[1]], [1]).predict_interval([[1]], coverage="high")
vecinos.plots.roc_curve(vecinos.KNNClassifierCV(weights="distance"))
"""
    (tmp_path / "user.py").write_text(code)
    said = mypy.run([str(tmp_path / "user.py")])[0]
    assert re.findall(r":(\d+): error:", said) == ["3", "4", "5"], said


@pytest.mark.parametrize("estimator", OPTIONS_OF)
def test_commands_and_estimators_have_the_same_parameters_and_defaults(estimator):
    expected = Options(estimator).as_dict()
    if not estimator.endswith("CV") and not estimator.startswith("Auto"):
        expected["n_neighbors"] = 5
    assert getattr(vecinos, estimator)().get_params() == expected
