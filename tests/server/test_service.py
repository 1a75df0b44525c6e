"""The routes of `vecinos serve`. The oracle for their rows is the command line's `--json`."""

import asyncio
import csv
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import pytest
from fastapi.openapi.models import OpenAPI

import vecinos
from vecinos.server import running, watching
from vecinos.server.api import service_app
from vecinos.server.settings import Settings
from vecinos.workflows import frames, serving
from vecinos.workflows.serving import Service

pytestmark = pytest.mark.filterwarnings("ignore::vecinos.VecinosWarning")
TOKEN = "a-token-for-these-tests"
BEARER = {"authorization": f"Bearer {TOKEN}"}
HEADER = "ref;cliente_id;zona;superficie;renta;planta;fecha;ascensor;margen;precio"
NEW = [
    "N1;C3;Centro;85,5 m²;1.250,50 €;1.250;03/04/2023;sí;80%;",
    "N2;C999;centro;120 m²;900 €;2,5;25/12/2022;No;15%;",
    "N3;;Nueva;NA;-999;;;n/a;;",
    "N4;C4;NA;900 sqft;1.100 €;3;01/02/2023;no;40%;",
]


def spanish_lines(n_rows):
    random = np.random.default_rng(0)
    for at in range(n_rows):
        size, rent, day = random.integers(40, 200), random.integers(500, 999), at % 28 + 1
        zone = "Palacio Real" if at == 0 else ["Centro", "Norte", "Sur"][at % 3]
        yield (
            f"R-{at:04};C{at % 12};{zone};{size},5 m²;1.{rent},25 €;{random.integers(2000)},5;"
            f"{day:02}/{at % 12 + 1:02}/2022;{['sí', 'no'][at % 2]};{random.integers(2, 99)}%;"
            f"{size * 100 + at % 12 * 50_000}"
        )


@pytest.fixture(scope="module")
def folder(tmp_path_factory, penguins_path):
    folder = tmp_path_factory.mktemp("models")
    (folder / "pisos.csv").write_text("\n".join([HEADER, *spanish_lines(180)]), "utf-8")
    (folder / "new.csv").write_text("\n".join([HEADER, *NEW]), "utf-8")
    train = partial(vecinos.workflows.train, cv=3, n_neighbors=[4])
    reading = vecinos.workflows.ReadOptions(na=["-999"])
    train(folder / "pisos.csv", "precio", folder / "pisos", reading=reading)
    train(penguins_path, "species", folder / "penguins")
    return folder


def watched(path):
    return watching.WatchedModel(path, partial(Service.open, path))


@pytest.fixture(scope="module")
def pisos(folder):
    return watched(folder / "pisos")


@pytest.fixture(scope="module")
def birds(folder):
    return watched(folder / "penguins")


@pytest.fixture(scope="module")
def new_rows(folder):
    with (folder / "new.csv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter=";")
        return [{name: cell or None for name, cell in row.items()} for row in rows]


def ask(model, path, body=None, settings=None, **request):
    transport = httpx.ASGITransport(service_app(model, settings or Settings()))
    client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")
    method = "GET" if body is None and "content" not in request else "POST"
    return asyncio.run(client.request(method, path, json=body, **request))


def rows_of(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["rows"]


ROUTES = [
    ("/predict", {"coverage": 0.8, "flag_far": True}, "predict --coverage 0.8 --flag-far"),
    ("/explain", {"top": 2}, "explain --row all --top 2"),
    ("/explain", {"adjustments": True}, "explain --row all --adjustments"),
    ("/neighbors", {"top": 3}, "neighbors -k 3"),
    ("/neighbors", {}, "neighbors"),
]


@pytest.mark.parametrize(("path", "options", "command"), ROUTES)
def test_text_is_read_as_the_command_reads_it(cli, folder, pisos, new_rows, path, options, command):
    name, *flags = command.split()
    run = cli(name, folder / "pisos", folder / "new.csv", *flags, "--json")
    reply = ask(pisos, path, {"rows": new_rows} | options)
    assert rows_of(reply) == run.json
    said = [f"note: {notice['message']}" for notice in reply.json()["notices"]]
    assert said and sorted(said) == sorted(run.err.splitlines())


@pytest.mark.parametrize(("path", "options", "command"), ROUTES)
def test_typed_cells_give_the_commands_rows(
    cli, folder, birds, penguins_path, monkeypatch, path, options, command
):
    monkeypatch.setattr(serving, "_MOST_VOTERS_HELD", 1000)  # Explain three rows at a time.
    table = vecinos.read_table(penguins_path)[::3][:20].with_columns(prediction=pl.lit("mine"))
    table.write_parquet("new.parquet")
    name, *flags = command.split()
    expected = cli(name, folder / "penguins", "new.parquet", *flags, "--json").json
    assert rows_of(ask(birds, path, {"rows": table.to_dicts()} | options)) == expected


def test_a_row_is_the_same_in_numbers_and_in_text_alone_or_together(pisos, new_rows):
    typed = {"superficie": 85.5, "renta": 1250.5, "planta": 1250, "fecha": "2023-04-03"}
    typed = new_rows[0] | typed | {"ascensor": True, "margen": 80}
    blanks = [typed | {"planta": cell, "zona": cell} for cell in (None, -999, "NA", " ")]
    point = [typed | {"planta": 1.255}, typed | {"planta": "1,255"}]
    for same in ([new_rows[0], typed], blanks, point):
        bodies = [same, *([row] for row in same)]
        found = [row for rows in bodies for row in rows_of(ask(pisos, "/explain", {"rows": rows}))]
        assert (
            len({json.dumps([row["values"] | {"ascensor": 0}, row["neighbours"]]) for row in found})
            == 1
        )


def test_explain_adds_the_interval_of_predict(pisos, new_rows):
    body = {"rows": new_rows, "coverage": 0.8, "top": 1}
    both = [rows_of(ask(pisos, path, body)) for path in ("/predict", "/explain")]
    first, second = ([(row["lower"], row["upper"]) for row in rows] for rows in both)
    assert first == second


@pytest.mark.parametrize(
    ("content", "status", "words"),
    [
        (b"", 400, "must be JSON"),
        (b'{"rows": [{"a": NaN}]}', 400, "must be JSON"),
        (b'{"rows": [{"a": "\xff"}]}', 400, "must be JSON"),
        (b'{"rows": [{"a": ' + b"[" * 100_000, 400, "must be JSON"),
        (b'{"rows": [[1]]}', 400, "rows[0]"),
        (b'{"rows": [], "covrage": 0.9}', 400, "covrage"),
        (b'{"rows": [], "coverage": 90}', 400, "coverage"),
        (b'{"rows": [' + b"{}," * 10_000 + b"{}]}", 400, "10000"),
        (b'{"rows": [{}]}', 422, "lacks"),
        (b'{"rows": [{"Zona": "Sur", "planta": 1}]}', 422, "is it 'Zona'"),
        (b'{"rows": [{"planta": [1]}]}', 422, "holds a list"),
        (b'{"rows": [{"zona": {"a": 1}}]}', 422, "holds a dict"),
        (b'{"rows": [{"planta": 1}, {"planta": 1e305}]}', 422, "row 2"),
        (b'{"rows": [{"margen": 0.8}]}', 422, "80%"),
        (b'{"rows": [{"planta": 1}], "coverage": 0.9999}', 422, "ask for"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_one_message(pisos, content, status, words):
    reply = ask(pisos, "/predict", content=content)
    assert (reply.status_code, words in reply.json()["error"]) == (status, True), reply.text


def test_no_cell_makes_the_server_fail(pisos):
    cells = [
        True,
        10**400,
        -(2**63),
        1e-320,
        "",
        "\0",
        "1e999",
        "٣",
        "31/02/2023",
        [],
        {},
        "x" * 999,
    ]
    service = pisos.current.service
    for name in ("ref", "zona", "superficie", "fecha", "ascensor", "margen"):
        for cell in cells:
            try:
                assert len(service.predict([service.facts.example | {name: cell}]).rows) == 1
            except vecinos.VecinosError as error:
                assert name in str(error)


def test_limits(pisos, new_rows, monkeypatch):
    assert ask(pisos, "/predict", {"rows": []}).json() == {"rows": [], "notices": []}
    assert ask(pisos, "/predict", {"rows": new_rows}, Settings(max_body=99)).status_code == 413
    many_keys = [{str(at): 1} for at in range(3000)]
    assert "too many" in ask(pisos, "/predict", {"rows": many_keys}).text
    monkeypatch.setattr(serving, "MOST_NEIGHBORS", 8)
    for path in ("/explain", "/neighbors"):
        assert ask(pisos, path, {"rows": new_rows, "top": 2}).status_code == 200
        assert "smaller top" in ask(pisos, path, {"rows": new_rows, "top": 3}).text


def test_the_documents_list_common_levels_and_their_example_works(pisos):
    document = ask(pisos, "/openapi.json").json()
    OpenAPI.model_validate(document)
    columns = document["components"]["schemas"]["Row"]["properties"]
    assert list(columns) == HEADER.split(";")[1:-1]
    assert columns["zona"]["examples"] == ["Centro", "Norte", "Sur"]
    body = document["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]
    assert rows_of(ask(pisos, "/predict", body["example"]))[0]["prediction"] > 0
    page = ask(pisos, "/docs").text
    assert "Norte" in page and "<script" not in page and "//" not in page


def test_off_loopback_nothing_names_an_id_or_a_rare_level(pisos, new_rows):
    get = partial(ask, pisos, settings=Settings("0.0.0.0", TOKEN), headers=BEARER)
    replies = [get(path) for path in ("/model", "/openapi.json", "/docs", "/health")]
    assert all(reply.status_code == 200 for reply in replies)
    near = {"ref": "R-001", "cliente_id": "C111x", "zona": "Palacio Rea"}
    for row in (near, new_rows[0] | near, near | {"zona": ["Palacio"]}, {"Zona": "Palacio"}):
        replies.append(get("/predict", {"rows": [row], "coverage": 0.9, "flag_far": True}))
    for path in ("/explain", "/neighbors"):
        replies.append(get(path, {"rows": new_rows}))
        assert replies[-1].json()["kind"] == "route_off" and path not in replies[1].json()["paths"]
    said = "".join(reply.text for reply in replies).replace("C111x", "")
    assert [word for word in ("Palacio Real", "R-0000", "R-0010", "C11") if word in said] == []
    assert "Palacio Real" in ask(pisos, "/neighbors", {"rows": new_rows, "top": 180}).text


def test_other_addresses_need_a_token(birds):
    for exposed in ({"host": "0.0.0.0"}, {"host": "::"}, {"allowed_hosts": ["models.example"]}):
        with pytest.raises(vecinos.VecinosError, match="needs a token"):
            Settings(**exposed)
        assert not Settings(**exposed, token=TOKEN).gives_rows
        assert Settings(**exposed, token=TOKEN, explain=True).gives_rows
    assert Settings(token=TOKEN).gives_rows and not Settings(explain=False).gives_rows
    for weak in ("", "short", "has a space in its middle"):
        with pytest.raises(vecinos.VecinosError, match="16 or more"):
            Settings(token=weak)

    def status(settings, path, **headers):
        return ask(birds, path, settings=settings, headers=headers).status_code

    anywhere, proxied = Settings("0.0.0.0", TOKEN), Settings("127.0.0.1", TOKEN, ["Models.example"])
    assert status(Settings(), "/health", host="other.example") == 403
    assert status(anywhere, "/model") == status(Settings(token=TOKEN), "/docs") == 401
    assert status(anywhere, "/model", host="other.example", **BEARER) == 200
    assert status(anywhere, "/model", origin="http://other.example", **BEARER) == 403
    assert status(proxied, "/model", host="models.example", **BEARER) == 200
    assert status(proxied, "/model", host="other.example", **BEARER) == 403
    assert status(proxied, "/health", host="other.example") == 200


def test_models_of_arrays_and_with_no_target(tmp_path):
    X = [[1, 10], [2, 30], [3, 20]]
    vecinos.save(vecinos.KNNRegressor(1).fit(X, [5, 6, 7]), tmp_path / "array")
    vecinos.save(vecinos.NearestNeighbors(1).fit(X), tmp_path / "search")
    array, search = watched(tmp_path / "array"), watched(tmp_path / "search")
    body = {"rows": [{"x1": 30, "note": "a", "x0": 2}]}
    assert rows_of(ask(array, "/predict", body))[0]["prediction"] == 6
    assert "'x0'" in ask(array, "/predict", {"rows": [{"x1": 3, "a": 1}]}).json()["error"]
    assert rows_of(ask(search, "/neighbors", body))[0]["neighbor"] == 2
    assert ask(search, "/predict", body).json()["kind"] == "no_target"
    assert ask(search, "/model").json()["routes"] == ["/neighbors"]


def save_line(path, slope):
    x = np.arange(60.0)
    vecinos.save(vecinos.KNNRegressor(2).fit({"x": x}, slope * x), path)


def test_a_broken_or_missing_file_keeps_the_old_model(tmp_path, caplog):
    save_line(path := tmp_path / "model", 1)
    model, good = watched(path), path.read_bytes()

    def state():
        model.refresh()
        (row,) = rows_of(ask(model, "/predict", {"rows": [{"x": 2.4}]}))
        return row["prediction"], ask(model, "/health").json()["status"]

    for damage, mend in [(path.unlink, good), (partial(path.write_bytes, good[:300]), good)]:
        damage()
        assert state() == state() == (2.5, "stale")
        path.write_bytes(mend)
        assert state() == (2.5, "ok")
    assert caplog.text.count("cannot be opened") == 2
    save_line(path, 2)
    assert state() == (5, "ok")


@pytest.mark.slow
def test_sixteen_clients_get_the_librarys_answers_during_a_replacement(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "SECONDS_BETWEEN_LOOKS", 0.01)
    save_line(path := tmp_path / "model", 1)
    models, listener = [vecinos.load(path)], running.listen()
    address, model = running.address_of(listener), watched(path)
    server, old = running.Server(service_app(model, Settings()), listener), model.current.version
    all_have_begun = threading.Barrier(17, timeout=60)

    def client(number):
        answers, body = [], {"rows": [{"x": number * 3 + 0.4}], "coverage": 0.8}
        with httpx.Client(base_url=address, trust_env=False, verify=False, timeout=60) as http:
            while len(answers) < 2000 and sum(is_new for is_new, _ in answers) < 3:
                reply = http.post("/predict", json=body)
                answers.append((reply.headers["vecinos-model"] != old, rows_of(reply)))
                if len(answers) == 1:
                    all_have_begun.wait()
        return body["rows"], answers

    with ThreadPoolExecutor(17) as pool:
        pool.submit(server.run)
        try:
            clients = pool.map(client, range(16))
            all_have_begun.wait()
            vecinos.workflows.update(path, remove_rows=range(1, 60, 3))
            results = list(clients)
        finally:
            server.stop()
    models.append(vecinos.load(path))
    for rows, answers in results:
        tables = [frames.predict(one, rows, coverage=0.8).value for one in models]
        expected = [[rows[0] | table.to_dicts()[0]] for table in tables]
        assert expected[0] != expected[1] and {is_new for is_new, _ in answers} == {False, True}
        assert all(found == expected[is_new] for is_new, found in answers)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGTERM")
def test_the_command_serves_logs_no_cell_and_stops_cleanly(folder, new_rows, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    command = [sys.executable, "-m", "vecinos", "serve", folder / "pisos", "--port", "0"]
    command += ["--token-file", tmp_path / "token", "--lang", "es"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as server:
        try:
            address = server.stdout.readline().strip()
            with httpx.Client(base_url=address, trust_env=False, headers=BEARER) as http:
                assert "fila" in http.post("/predict?Nueva", json={"rows": new_rows}).text
                assert http.post("/predict", json={"rows": [{"Nueva": 1}]}).status_code == 422
        finally:
            os.kill(server.pid, signal.SIGTERM)
        said = "".join(server.communicate(timeout=60))
    assert server.returncode == 0 and "Nueva" not in said and TOKEN not in said


def test_the_command_refuses_before_it_serves(cli, folder, monkeypatch):
    monkeypatch.delenv("VECINOS_TOKEN", raising=False)
    Path("bad").write_text("no model")
    with running.listen() as busy:
        for arguments, words in [
            (["bad", "--port", 0], "not a vecinos model"),
            ([".", "--port", 0], "folder"),
            (["bad", "--port", busy.getsockname()[1]], "is in use"),
            (["bad", "--port", 0, "--allow-host", "models.example"], "needs a token"),
            (["bad", "--port", 0, "--token-file", "absent"], "cannot read the token"),
            (["bad", "--port", 0, "--max-queue", 0], "above 0"),
        ]:
            run = cli("serve", *arguments)
            assert (run.status, words in run.err) == (2, True), run.err


def test_compile(cli):
    assert cli("compile") == (0, "", "The engine is compiled.\n")
