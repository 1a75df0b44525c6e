import io
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import vecinos


@pytest.fixture
def model(cli, penguins_path):
    assert (
        cli(
            "train", penguins_path, "--target", "species", "--folds", 3, "--repeats", 1, "-o", "m"
        ).status
        == 0
    )
    return "m"


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def small(targets):
    return write("small.csv", "x,y\n" + "".join(f"{i * 1.5},{y}\n" for i, y in enumerate(targets)))


def test_train_says_what_caret_does(cli, penguins_path):
    run = cli("train", penguins_path, "--target", "species")
    for said in (
        "344",
        "island (3 levels)",
        "Adelie (152)",
        "divided by the range",
        "10-fold cross-validation, repeated 5 times",
        "Chosen: k = ",
        "Predicted \\ Actual",
    ):
        assert said in run.out
    assert "not saved" in run.err


def test_train_gives_the_librarys_numbers(cli, penguins_path, penguins):
    result = cli("train", penguins_path, "--target", "species", "--json").json
    model = vecinos.KNNClassifierCV().fit(*penguins)
    assert (result["best_params"], result["best_score"]) == (model.best_params_, model.best_score_)
    assert (result["n_rows"], result["columns"]) == (344, model.column_types_)
    assert result["results"][0].keys() == model.cv_results_.keys()


def test_column_and_model_options(cli, penguins_path):
    options = """--features island,sex --features year,body_mass_g --drop island --binary sex
        --ordinal year=2007,2008,2009 -k 1-3,7 --metric gower,manhattan --scale rank
        --weights distance --column-weight year=0.5 --scoring kappa"""
    result = cli("train", penguins_path, "-t", "species", *options.split(), "--json").json
    assert result["columns"] == {"body_mass_g": "numeric", "sex": "binary", "year": "ordinal"}
    assert [line["param_n_neighbors"] for line in result["results"]] == [1, 2, 3, 7] * 2
    assert result["best_score"] == max(line["mean_test_kappa"] for line in result["results"])


@pytest.mark.parametrize(
    ("options", "resampling"),
    [
        ("--folds 4", "stratified 4-fold cross-validation, repeated 5 times"),
        ("--holdout 0.2", "stratified hold-out of 20%"),
        ("--bootstrap 6 --select one_se", "bootstrap, 6 resamples"),
        ("--loo", "leave-one-out"),
        ("--group year --folds 3 --repeats 1", "grouped 3-fold cross-validation"),
    ],
)
def test_resampling_options(cli, penguins_path, options, resampling):
    result = cli("train", penguins_path, "-t", "body_mass_g", *options.split(), "--json").json
    assert (result["resampling"], result["n_rows"]) == (resampling, 342)
    assert ("year" in result["columns"]) != ("--group" in options)


@pytest.mark.parametrize(
    ("targets", "options", "task"),
    [
        (["a", "b", "c"], [], "classification"),
        (["TRUE", "FALSE"], [], "classification"),
        ([1.5, 7], [], "classification"),
        ([1, 2, 3], ["--task", "regression"], "regression"),
        ([1, 2, 3], ["--task", "classification"], "classification"),
        ([1, 2, 3.5], [], "regression"),
        (list(range(11)), [], "regression"),
    ],
)
def test_the_target_decides_the_task(cli, targets, options, task):
    assert cli("train", small(targets * 10), "-t", "y", *options, "--json").json["task"] == task


def test_auto_scores_itself_on_outer_folds_and_every_command_takes_it(cli, penguins_path):
    assert "--auto" in cli("train", penguins_path, "-t", "sex", "-k", 3).out.splitlines()[-1]
    result = cli(
        "train", penguins_path, "-t", "sex", "--auto", "-o", "m", "--json", "--report", "a.html"
    ).json
    assert result["resampling"] == "stratified 5-fold cross-validation"
    assert result["column_weights"]["body_mass_g"] > result["column_weights"]["year"]
    assert result["best_score"] == cli("info", "m", "--json").json["best_score"] > 0.95
    assert cli("evaluate", "m", penguins_path, "--json").json["accuracy"] > 0.9
    assert len(cli("predict", "m", penguins_path, "--coverage", 0.9, "--json").json) == 344
    assert "Prediction for row 1: male" in cli("explain", "m", penguins_path, "--row", 1).out
    assert not cli("train", penguins_path, "-t", "sex", "--auto", "--no-adjust", "--json").json[
        "adjusted"
    ]


def test_a_model_remembers_how_its_file_was_written(cli):
    rows = [
        f"{day}/01/2024;{day}.500;{day}0,5;{'VERDADERO' if day > 15 else 'FALSO'}"
        for day in range(1, 31)
    ]
    write("ventas.csv", "día;ingresos;peso;y\n" + "\n".join(rows) + "\n")
    assert cli("train", "ventas.csv", "-t", "y", "--na=-999", "-o", "m").status == 0
    write("one.csv", "día;ingresos;peso\n05/01/2024;2.500;-999\n")
    (row,) = cli("explain", "m", "one.csv", "--row", 1, "--json").json
    assert row["values"] == {"día": "2024-01-05", "ingresos": 2500, "peso": None}
    assert row["prediction"] == "FALSO"


def test_predict_counts_the_empty_rows_that_it_passes_over(cli, model, penguins_path):
    header, first, *_ = penguins_path.read_text().splitlines()
    run = cli("predict", model, write("new.csv", f"{header}\n,,,,,,,\n{first}\n"))
    assert len(run.out.splitlines()) == 2
    assert "passed over 1 row with no cell filled" in run.err


def test_rows_with_no_target_are_counted(cli):
    run = cli("train", small(["a", "b", ""] * 12), "-t", "y", "--json")
    assert run.json["n_rows"] == 24
    assert "note: left out 12 rows with no value for the target 'y'" in run.err


def test_predict_keeps_the_input_and_adds_to_it(cli, model, penguins_path, penguins):
    run = cli("predict", model, penguins_path)
    for given, written in zip(
        penguins_path.read_text().splitlines(), run.out.splitlines(), strict=True
    ):
        assert written.startswith(given + ",")
    table, loaded = pl.read_csv(io.StringIO(run.out)), vecinos.load(model)
    assert table["prediction"].to_list() == loaded.predict(penguins[0]).tolist()
    np.testing.assert_array_equal(
        table["probability_Gentoo"], loaded.predict_proba(penguins[0])[:, 2]
    )


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_predict_to_a_file_with_sets_and_flags(cli, model, penguins_path, name):
    run = cli(
        "predict", model, penguins_path, "-o", name, "--coverage", 0.9, "--flag-far", "--json"
    )
    assert run.json == {"n_rows": 344, "output": name}
    table = vecinos.read_table(name)
    assert table.columns[-2:] == ["prediction_set", "far_from_training"]
    assert table["prediction_set"].str.contains(table["species"]).mean() > 0.9


def test_predict_as_json_and_beside_an_earlier_prediction(cli, model, penguins_path):
    cli("predict", model, penguins_path, "-o", "once.csv")
    rows = cli("predict", model, "once.csv", "--json").json
    assert (len(rows), rows[0]["bill_length_mm"], rows[3]["bill_length_mm"]) == (344, 39.1, None)
    assert all(row["prediction_2"] == row["prediction"] for row in rows)


def test_one_notice_counts_unseen_categories_over_all_batches(
    cli, model, penguins_path, monkeypatch
):
    monkeypatch.setattr("vecinos.io.readers.formats.delimited.BLOCK_SIZE", 2000)
    text = penguins_path.read_text().replace("Dream", "Anvers") + "Adelie" + ",NA" * 7 + "\n"
    run = cli("predict", model, write("new.csv", text))
    assert len(run.out.splitlines()) == 346
    unseen, blank, incomplete = run.err.splitlines()
    assert incomplete.startswith("note: 11 rows have a blank in")
    assert unseen.startswith("note: 124 cells hold a category never seen")
    assert "blank in row 345;" in blank


def test_evaluate(cli, model, penguins_path, penguins):
    result = cli("evaluate", model, penguins_path, "--json", "--importance").json
    assert result["accuracy"] == vecinos.load(model).score(*penguins)
    assert result["optimistic"]
    assert result["confusion_matrix"]["mcnemar_p_value"] is None
    assert result["importance"].keys() == set(penguins[0].columns)


def test_train_and_evaluate_write_a_report_and_plots(cli, model, penguins_path):
    cli(
        "train", penguins_path, "-t", "sex", "-k", "3,5", "--report", "a.html", "--plots", "figures"
    )
    assert "-t sex -k 3,5 --report a.html" in re.sub(
        "</?span>", "", Path("a.html").read_text("utf-8")
    )
    assert Path("figures/roc_curve.png").read_bytes().startswith(b"\x89PNG")
    cli("evaluate", model, penguins_path, "--report", "b.html")
    assert "ptimistic" in Path("b.html").read_text(encoding="utf-8")


def test_explain_counts_rows_from_one(cli, model, penguins_path):
    (result,) = cli("explain", model, penguins_path, "--row", 200, "--json").json
    nearest = result["neighbours"][0]
    assert (result["name"], nearest["row"], nearest["distance"], nearest["target"]) == (
        "row 200",
        200,
        0,
        "Gentoo",
    )
    assert (
        "Prediction for row 200: Gentoo" in cli("explain", model, penguins_path, "--row", 200).out
    )


def test_info(cli, model):
    assert cli("info", model, "--json").json["settings"]["metric"] == "gower"
    assert "sex                nominal  2 levels     11" in cli("info", model).out
    assert {"euclidean", "gower", "jaccard"} <= cli("info", "--json").json["metric"].keys()


def test_markup_and_control_codes_stay_text(cli):
    run = cli("train", small(["[bold]a[/]", "\x1b[2Jb"] * 12), "-t", "y")
    assert "[bold]a[/]" in run.out
    assert "\\x1b[2Jb" in run.out
    assert "\x1b" not in run.out + run.err


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, "-t specie", "no column 'specie'; did you mean 'species'?"),
        (None, "-t species --drop islan", "did you mean 'island'?"),
        (None, "-t species -k 400", "k is 400, but the smallest training fold has only 309 rows"),
        (None, "-t species -k five", "-k takes whole numbers"),
        (None, "-t species --metric euclidian", "'euclidian'; did you mean 'euclidean'?"),
        (None, "-t species --scale minmax", "'blend', 'none'"),
        (None, "-t species --task clustering", "unknown --task 'clustering'"),
        (None, "-t species --positive Emperor", "--positive 'Emperor' is not a class"),
        (None, "-t species --task regression", "must hold numbers, but holds 'Adelie' in row 1"),
        (None, "-t species --features species", "is the target"),
        (None, "-t species --loo --folds 3", "--folds and --loo cannot be used together"),
        (None, "-t species --group island", "fewer groups (3) than folds (10); pass --folds 3"),
        (None, "-t species --sample-weight body_mass_g", "row 4 of 'body_mass_g' is blank"),
        (None, "-t species --auto -k 3,5", "Auto takes one value of k"),
        (None, "-t year", "pass --task classification or --task regression"),
        (None, "-t body_mass_g --positive 3", "--positive does not apply to regression"),
        ("x,y\n1,a\n2,a\n", "-t y", "only one class, 'a'"),
        ("x,y\n1,a\n3,b\n", "-t y", "classes 'a', 'b' of the target 'y' has only 1 row"),
        ("x,y\n1.5,a\ninf,b\n", "-t y", "column 'x' holds"),
        ("x,y\n", "-t y", "is empty"),
        ("y\na\nb\n", "-t y", "no column is left"),
    ],
)
def test_bad_training_gets_one_message_and_leaves_the_output(
    cli, penguins_path, text, options, message
):
    data = penguins_path if text is None else write("bad.csv", text)
    run = cli("train", data, *options.split(), "-o", write("earlier", "kept"))
    errors = [line for line in run.err.splitlines() if not line.startswith("note: ")]
    assert (run.status, run.out, len(errors)) == (2, "", 1)
    assert message in errors[0]
    assert Path("earlier").read_text() == "kept"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict m short.csv -o earlier.csv", "lacks columns 'bill_length_mm'"),
        ("predict half data.csv -o earlier.csv", "'half' is damaged"),
        ("predict data.csv m -o earlier.csv", "'data.csv' is not a vecinos model"),
        ("predict data.csv m.vecinos -o earlier.csv", "the model comes first"),
        ("predict nothing data.csv -o earlier.csv", "cannot read the model 'nothing'"),
        ("predict m data.csv -o data.csv", "would overwrite the input"),
        ("predict m data.csv -o earlier.csv --coverage 0.999", "needs 999 held-out rows"),
        ("train data.csv -t species -o earlier.csv", "-o names the model's file"),
        ("train data.csv -t species -o model.xlsm", "-o names the model's file"),
        ("train data.csv -t species --report earlier.csv", "would hold a web page"),
        ("train m -t species -o m", "would overwrite the input"),
        ("train data.csv -t species -o nowhere/m", "its folder does not exist"),
        ("train data.csv -t species --folds-file short.csv", "has 1 rows, and the data has 344"),
        ("evaluate m short.csv", "no column 'species'"),
        ("update m --add short.csv -o new", "need their known target"),
        ("explain m data.csv --row 345", "there is no row 345"),
        ("explain m data.csv --row 0", "numbered from 1"),
    ],
)
def test_other_mistakes_get_one_message_and_change_no_file(
    cli, model, penguins_path, arguments, message
):
    (
        write("data.csv", penguins_path.read_text()),
        write("short.csv", "island,sex\nDream,male\n"),
        write("earlier.csv", "kept"),
    )
    Path("half").write_bytes(Path(model).read_bytes()[:5000])
    before = {file: file.read_bytes() for file in Path().iterdir()}
    run = cli(*arguments.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
    assert {file: file.read_bytes() for file in Path().iterdir()} == before
