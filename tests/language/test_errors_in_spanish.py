"""Errors and help in Spanish, and the answers that an ambiguous refusal carries."""

import functools
import pickle
import re
import shlex

import openpyxl
import pytest
from typer.main import get_command

import vecinos
from vecinos import locales
from vecinos.cli.app import app
from vecinos.display import as_text
from vecinos.errors import VecinosError

# These are typed by the user, in any language: options with their values, and quoted names.
TYPED = re.compile(r"(?<!\w)--?[a-z][-a-z]*|'[^']*'|\{.*?\}|\w+=\S+|\w*_\w+|[\w/]+\.[a-z]+\b")
NAMES = {"metric", "numeric", "binary"}  # an option, and types as the user gives them
ROWS = "".join(f"{n},{n % 7},{'ab'[n % 2]},{n * 1.5}\n" for n in range(1, 41))
FILES = {
    "t.csv": "x,z,clase,precio\n" + ROWS,
    "vacio.csv": "",
    "cabecera.csv": "x,clase\n",
    "larga.csv": "x,clase\n1,a\n2,b\n3,a\n4,b,c\n",
    "corta.csv": "x,z,clase\n1,1,a\n2,2,b\n3,3,a\n4,b\n",
    "comillas.csv": 'x,clase\n1,"a\n2,b\n',
    "doble.csv": "x,x,clase\n1,2,a\n3,4,b\n",
    "miles.csv": "x\tclase\n1.500\ta\n2.250\tb\n",
    "marcas.csv": "x;clase\n1.5;a\n2,5;b\n",
    "fechas.csv": "x,clase\n01/02/2024,a\n03/04/2024,b\n",
    "total.csv": "nombre,x,precio\na,1,10\nb,2,20\nc,4,40\nTotal,7,70\n",
    "unidades.csv": "x,z,clase\ncm,kg,\n1,2,a\n3,4,b\n5,6,a\n",
    "raya.csv": "x,clase\n---,---\n1,a\n2,b\n",
    "unido.csv": "x,clase\n1,a\n2,b\nx,clase\n3,a\n",
    "mezcla.csv": "x,precio\n1,5 kg\n2,6 m\n3,7 kg\n4,8 m\n",
    "parcial.csv": "x,clase\n80%,a\n0.5,b\n70%,a\n",
    "una.csv": "x,clase\n1,a\n2,a\n3,a\n",
    "otra.csv": "xx,zz\n1,2\n",
    "informe.csv": "%PDF-1.4",
    "roto.xlsx": "x,clase\n1,a\n",
    "roto.vecinos": "PK roto",
}
TRAIN = "train t.csv -t clase"
MISTAKES = [
    *(f"train {name} -t clase" for name in FILES if name.split(".")[0] not in ("t", "mezcla")),
    "train mezcla.csv -t precio",
    "train falta.csv -t clase",
    "train libro.xlsx -t clase",
    "train libro.xlsx -t clase --sheet tres",
    "train t.csv -t clsae",
    "train t.csv -t z",
    "train t.csv -t precio --task classification",
    "train t.csv -t precio --positive a",
    "train bytes.csv -t clase --encoding utf-8",
    *(
        f"{TRAIN} {options}"
        for options in (
            "-k 500",
            "-k cinco",
            "--metric nada",
            "--metric haversine --drop z",
            "--metric jaccard",
            "--scoring nada",
            "--positive c",
            "--folds 1",
            "--folds 3 --loo",
            "--holdout 2",
            "--group clase",
            "--group z --folds 9",
            "--features clase",
            "--drop x,z,precio",
            "--within x=2km",
            "--within x",
            "--same x --earlier x",
            "--location x",
            "--column-weight x=-1",
            "--class-weight c=2",
            "--threshold 7",
            "--binary z",
            "--numeric x --nominal x",
            "--decimal x",
            "--encoding nada",
            "--skip-rows 99",
            "--test 7",
            "-o carpeta/m.vecinos",
            "-o t.csv",
            "--report informe.pdf",
            "--plots t.csv",
            "--jobs 0",
            "--folds tres",
            "--holdout poco",
            "--fodls 3",
            "--zzzzzz",
            "--folds",
            "--json=1",
            "sobra",
        )
    ),
    "train",
    "train t.csv",
    "trian",
    "zzzzzz",
    "",
    "predict falta.vecinos t.csv",
    "predict t.csv t.csv",
    "predict roto.vecinos t.csv",
    "predict m.vecinos otra.csv",
    "predict m.vecinos t.csv -o salida.doc",
    "predict m.vecinos t.csv --coverage 0.999",
    "predict m.vecinos t.csv --coverage mucha",
    "predict m.vecinos t.csv --exclude otra.csv",
    "evaluate m.vecinos t.csv -t x",
    "explain m.vecinos t.csv",
    "explain m.vecinos t.csv --row 99",
    "impute t.csv -o - --json",
    "update m.vecinos",
    "update m.vecinos --add t.csv",
    "update m.vecinos --remove-rows 99",
    "neighbors m.vecinos --numeric x",
    "check t.csv --task regression",
]


def words(text):
    return set(re.findall(r"[^\W\d]{2,}", TYPED.sub(" ", text).lower()))


@functools.cache
def english_words():
    """The words of our English messages that no Spanish one has."""
    entries = locales.load("es").translations.forms
    spanish = words(" ".join(text for forms in entries.values() for text in forms))
    return words(" ".join(message for context, message in entries if not context)) - spanish


def english_in(text):
    text = re.sub(r"--(task|metric|sheet) \w+", "", text)
    return (words(text) & english_words()) - NAMES


def write_files(folder):
    for name, text in FILES.items():
        (folder / name).write_text(text, "utf-8")
    (folder / "bytes.csv").write_bytes("x,clase\n1,año\n2,día\n".encode("latin-1"))
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("dos")):
        for row in (["x", "clase"], [1, "a"], [2, "b"]):
            sheet.append(row)
    book.save(folder / "libro.xlsx")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    write_files(folder)
    table = vecinos.read_table(folder / "t.csv")
    model = vecinos.KNNClassifier(3).fit(table.drop("clase"), table["clase"])
    vecinos.save(model, folder / "m.vecinos")
    return folder


@pytest.mark.parametrize("command", MISTAKES)
def test_a_mistake_is_explained_in_spanish(command, cli, folder, monkeypatch):
    monkeypatch.chdir(folder)
    run = cli(*shlex.split(command), "--lang", "es")
    assert run.status == 2 and run.err
    assert english_in(run.err) == set(), run.err


def test_the_search_for_english_finds_it(cli):
    assert english_in(cli("train", "falta.csv", "-t", "x").err)
    assert english_in(cli("train").err)
    assert english_in(cli("--help").out)


@pytest.mark.parametrize("name", ["", *get_command(app).commands])
def test_help_is_in_spanish(name, cli):
    run = cli(*name.split(), "--help", "--lang", "es")
    assert run.status == 0 and "Uso: vecinos" in run.out
    assert english_in(run.out) == set()


def test_each_way_to_choose_the_language_reaches_the_help(cli, monkeypatch):
    assert "Opciones" in cli("--lang", "es", "--help").out
    assert "Opciones" in cli("--lang=es-MX", "info", "--help").out
    assert "Options" in cli("info", "--help").out
    monkeypatch.setenv("VECINOS_LANG", "es")
    assert "Opciones" in cli("--help").out
    assert "Options" in cli("--help", "--lang", "en").out


def test_an_unknown_language_before_the_command_is_refused(cli):
    assert cli("--lang", "xx", "info").status == 2


def test_an_error_keeps_its_language_and_can_be_shown_in_another():
    with pytest.raises(VecinosError) as raised, vecinos.using_language("es"):
        vecinos.KNNRegressor(5000).fit([[n] for n in range(1200)], range(1200))
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert "la tabla de entrenamiento solo tiene 1.200 filas" in str(error)
        assert "the training table has only 1,200 rows" in error.message
        with vecinos.using_language("en"):
            assert str(error) == error.message


def test_braces_in_a_users_text_are_no_placeholders(tmp_path):
    with pytest.raises(VecinosError, match=r"\{x\} \{0\.csv"), vecinos.using_language("es"):
        vecinos.read_table(tmp_path / "{x} {0.csv")


@pytest.mark.parametrize(
    ("name", "given", "wanted"),
    [
        ("miles.csv", {}, [{"decimal": "."}, {"decimal": ","}]),
        ("fechas.csv", {}, [{"date_order": "dmy"}, {"date_order": "mdy"}]),
        ("marcas.csv", {}, [{"column_types": {"x": "nominal"}}]),
        ("libro.xlsx", {}, [{"sheet": "Sheet"}, {"sheet": "dos"}]),
        ("total.csv", {}, [{"as_is": True}]),
        ("raya.csv", {}, [{"as_is": True}]),
        ("unido.csv", {}, [{"as_is": True}]),
        ("unidades.csv", {}, [{"skip_rows": 1}, {"na": ["cm", "kg"]}]),
        (
            "bytes.csv",
            {"encoding": "utf-8"},
            [{"encoding": name} for name in ("cp1252", "latin-1", "cp850", "mac-roman")],
        ),
    ],
)
def test_each_answer_settles_an_ambiguous_file(name, given, wanted, folder):
    with pytest.raises(VecinosError) as raised:
        vecinos.read_table(folder / name, **given)
    error = raised.value
    assert [answer.options for answer in error.answers] == wanted
    assert error.answers[0].spelled() in str(error)
    for answer in error.answers:
        assert len(vecinos.read_table(folder / name, **given | answer.options))
    with vecinos.using_language("es"):
        assert as_text(error.question).startswith("¿")


def test_each_answer_settles_an_ambiguous_target(folder):
    train = functools.partial(vecinos.workflows.train, folder / "t.csv", "z", cv=2)
    with pytest.raises(VecinosError) as raised:
        train()
    runs = [train(**answer.options) for answer in raised.value.answers]
    assert [run.model.schema.y.has_classes for run in runs] == [True, False]
