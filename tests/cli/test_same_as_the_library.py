"""One untidy file gives one model, through the library and through the command line."""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos.errors import on_command_line
from vecinos.notices import collecting

pytestmark = pytest.mark.usefixtures("quietly")


def untidy_file(path, random):
    """Its locale, its columns and its faults are all drawn."""
    rows = int(random.integers(60, 200))
    separator, decimal = [(",", "."), (";", ","), ("\t", ",")][random.integers(3)]
    signal = random.normal(size=rows)

    def numbers(values, form="{:.2f}"):
        return [form.format(value).replace(".", decimal) for value in values]

    def noisy():
        return signal + random.normal(size=rows)

    days = [dt.date(2020, 1, 13) + dt.timedelta(int(n)) for n in random.integers(0, 900, rows)]
    optional = {
        "id": [str(n) for n in range(1, rows + 1)],
        "patient_id": [f"P{n}" for n in random.integers(0, rows // 4, rows)],
        "margen": numbers(50 + 10 * noisy(), "{:.1f}%"),
        "precio": numbers(100 + 20 * noisy(), "{:.2f} €"),
        "edad": numbers(np.where(random.random(rows) < 0.1, -999, 40 + 8 * noisy()), "{:.0f}"),
        "zip": random.choice(["28001", "41003", "46004"], rows),
        "región": random.choice(["Cádiz", "cádiz ", "León", "Jaén"], rows),
        "fuma": random.choice(["sí", "no"], rows),
        "marca": random.choice(["x", ""], rows),
        "alta": [day.strftime("%d/%m/%Y") for day in days],
    }
    columns = {name: cells for name, cells in optional.items() if random.random() < 0.6}
    columns["peso"] = np.where(random.random(rows) < 0.1, "NA", numbers(70 + 5 * noisy()))
    has_classes = random.random() < 0.5
    target = np.where(noisy() > 0.4, "alto", "bajo") if has_classes else numbers(noisy())
    columns["y"] = np.where(random.random(rows) < 0.03, "", target)
    lines = [separator.join(row) for row in zip(*columns.values(), strict=True)]
    lines += lines[: random.choice([0, 20])]
    text = "\r\n".join([separator.join(columns), *lines])
    Path(path).write_bytes(text.encode(random.choice(["utf-8", "utf-8-sig", "cp1252"])))
    return "Classifier" if has_classes else "Regressor"


def with_untidy_queries(path, random):
    """Write some rows of t.csv again, with labels in another case and one that is new."""
    header, *rows = Path("t.csv").read_bytes().splitlines()
    rows = [rows[at] for at in random.permutation(len(rows))[:30]]
    text = b"\n".join([header, *rows]).replace(b"Ja", b"JA").replace(b"Le", b"Gij")
    Path(path).write_bytes(text)


def notes_of(run):
    assert run.status == 0, run.err
    return [line.removeprefix("note: ") for line in run.err.splitlines() if line[:5] == "note:"]


def as_the_command_words(notices):
    token = on_command_line.set(True)
    try:
        return list(map(str, notices))
    finally:
        on_command_line.reset(token)


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.slow] * (n >= 5)) for n in range(24)]
)
def test_one_model_with_the_same_predictions_and_notices(cli, seed):
    random = np.random.default_rng(seed)
    task, auto = untidy_file("t.csv", random), seed % 4 == 0
    with_untidy_queries("new.csv", random)
    trained = cli("train", "t.csv", "-t", "y", "-o", "command.vecinos", *["--auto"] * auto)
    predicted = cli("predict", "command.vecinos", "new.csv", "-o", "out.parquet")

    if auto:
        model = getattr(vecinos, f"AutoKNN{task}")(outer_cv="auto")
    else:
        model = getattr(vecinos, f"KNN{task}CV")()
    with collecting() as of_training:
        table = vecinos.read_table("t.csv")
        vecinos.save(model.fit(table.drop("y"), table["y"]), "library.vecinos")
    with collecting() as of_predicting:
        read = [model.feature_names_in_[at] for at in sorted(model.fitted_.parameters.used)]
        expected = model.predict_table(vecinos.read_table("new.csv", like=model, columns=read))

    assert notes_of(trained) == as_the_command_words(of_training) != []
    assert notes_of(predicted) == as_the_command_words(of_predicting)
    assert Path("library.vecinos").read_bytes() == Path("command.vecinos").read_bytes()
    assert pl.read_parquet("out.parquet")[expected.columns].equals(expected)


def test_a_share_among_percentages_is_refused_by_both(cli):
    Path("t.csv").write_text("x,y\n" + "".join(f"{n}%,{'ab'[n > 50]}\n" for n in range(2, 99, 3)))
    Path("new.csv").write_text("x\n0.9\n")
    table = vecinos.read_table("t.csv")
    model = vecinos.KNNClassifier().fit(table.drop("y").to_pandas()[::2], table["y"][::2])
    with pytest.raises(vecinos.VecinosError, match="training had percentages") as refusal:
        vecinos.read_table("new.csv", like=model)
    cli("train", "t.csv", "-t", "y", "-o", "m")
    assert cli("predict", "m", "new.csv").err == f"error: {refusal.value}\n"
