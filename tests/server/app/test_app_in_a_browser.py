"""The app in Chromium, used as its users would. The command line is the oracle."""

import re
import shlex
import shutil
import signal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from playwright.sync_api import expect, sync_playwright
from running_app import SECONDS, sheets_of, started, until

import vecinos

pytestmark = pytest.mark.slow
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
SPANISH = {
    "parcel_id": "id_finca",
    "city": "municipio",
    "sqft": "superficie",
    "beds": "dormitorios",
    "baths": "baños",
    "built": "año",
    "date": "fecha",
    "address": "dirección",
    "lat": "latitud",
    "lon": "longitud",
    "price": "precio",
}
MARKUP = "<img src=x onerror=console.log(1)>"


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("chromium is not on PATH; install it to test the app in a browser")
    expect.set_options(timeout=1000 * SECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)
    expect.set_options(timeout=None)


@pytest.fixture
def app(tmp_path_factory):
    with started(tmp_path_factory.mktemp("app")) as running:
        yield running
    assert running.address.split("/")[-2] not in running.log.read_text()
    assert "failed with" not in running.log.read_text()


@pytest.fixture
def open_tab(chromium, app):
    """Opens the app. No tab may break its policy, throw, send a Referer or call another site."""
    contexts, faults = [], []

    def on_request(request):
        if not request.url.startswith((app.address, "blob:", "data:")):
            faults.append(request.url)
        if request.headers.get("referer"):
            faults.append(f"{request.url} has a Referer")

    def on_console(message):
        if not message.text.startswith("Failed to load resource"):  # a refusal, or a stopped server
            faults.append(message.text)

    def open_tab(locale="en-GB", step=""):
        contexts.append(chromium.new_context(locale=locale))
        page = contexts[-1].new_page()
        page.set_default_timeout(1000 * SECONDS)
        page.on("request", on_request)
        page.on("console", on_console)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(app.address + step)
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert faults == []


def shown(page, role, name):
    return page.get_by_role(role, name=name, exact=True)


def go(page, step):
    page.locator("nav").get_by_role("link", name=step).click()


def give(page, path, button="Choose a file"):
    with page.expect_file_chooser() as chooser:
        shown(page, "button", button).click()
    chooser.value.set_files(path)


def save(button, folder):
    with button.page.expect_download() as download:
        button.click()
    folder.mkdir(exist_ok=True)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def repeat(page, step, cli):
    """Run the commands that a step shows, in the current folder, on the files that it offers."""
    fold = page.locator(f"#{step}-command")
    fold.locator("summary").click()
    for button in fold.locator("[data-download]").all():
        save(button, Path.cwd())
    for line in fold.locator("pre").inner_text().splitlines():
        run = cli(*shlex.split(line)[1:])
        assert run.status == 0, (line, run.err)


def amount(locator):
    return int(re.sub(r"\D", "", locator.inner_text().splitlines()[-1]))


def price_of(page):
    return page.locator(".detail .result h2")


def write_workbook(path, **tables):
    with xlsxwriter.Workbook(path) as book:
        for name, table in tables.items():
            sheet = book.add_worksheet(name)
            sheet.write(0, 0, "Tasaciones del año")
            table.rename(SPANISH, strict=False).write_excel(
                book, sheet, position=(2, 0), dtype_formats={pl.Date: "dd/mm/yyyy"}
            )
    return path


def train_on_the_sales(page):
    page.get_by_role("button", name="House prices").click()
    shown(page, "link", "Next: train").click()
    shown(page, "button", "Train").click()
    shown(page, "link", "Next: predict").click()
    shown(page, "button", "Use the example's rows").click()
    page.locator("#rows .row").first.click()
    expect(price_of(page)).to_be_visible()


def test_the_five_steps_give_what_the_commands_give(open_tab, cli, tmp_path):
    given, got = tmp_path / "given", tmp_path / "got"
    given.mkdir()
    sales, houses = vecinos.examples.sales()[-400:], vecinos.examples.houses()[:12]
    sales[[3, 30], "built"] = None
    book = write_workbook(given / "ventas de 2024.xlsx", Ventas=sales[:-20], Casas=houses)
    page = open_tab("es-ES")

    give(page, book, "Elegir un archivo")
    shown(page, "button", "Ventas").click()
    expect(page.locator("#data-heading")).to_contain_text("380 filas · 11 columnas")
    expect(page.get_by_label("Tipo de fecha").locator(":checked")).to_have_text("Fecha")
    shown(page, "checkbox", "baños").uncheck()
    page.get_by_label("Tipo de dormitorios").select_option(label="Categoría")
    expect(page.locator("#data-command pre")).to_contain_text("--nominal dormitorios --drop baños")
    repeat(page, "data", cli)

    shown(page, "link", "Siguiente: entrenar").click()
    page.get_by_label("Columna que se predice").select_option("precio")
    page.get_by_text("Quién puede ser vecino").click()
    shown(page, "checkbox", "municipio").check()
    page.get_by_label("Distancia en el mapa").fill("7,5 km")
    page.get_by_text("Prueba y otras opciones").click()
    page.get_by_label("Filas reservadas").select_option("0.2")
    shown(page, "button", "Entrenar").click()
    expect(page.locator(".verdict")).to_be_visible()
    expect(page.locator(".assessment")).to_contain_text("76 filas")
    shown(page, "button", "Leer el informe completo").click()
    expect(page.frame_locator("#report iframe").locator("#plots svg").first).to_be_visible()
    shown(page, "button", "Cerrar").click()

    shown(page, "link", "Siguiente: predecir").click()
    give(page, book, "Elegir un archivo")
    shown(page, "button", "Casas").click()
    page.locator("#rows .row").nth(1).click()
    expect(page.locator(".detail .map")).to_be_visible()
    before = amount(price_of(page))
    page.locator("[data-reject]").first.click()
    expect(page.locator(".rejected")).to_contain_text("P-")
    revised = amount(price_of(page))
    assert revised != before and amount(page.locator("#rows .revised .prediction")) == revised
    page.get_by_text("Probar otros valores").click()
    page.locator(".trial").get_by_label("superficie").fill("2.500")
    expect(page.locator(".was")).to_be_visible()
    assert amount(price_of(page)) > amount(page.locator(".was")) == revised

    go(page, "Herramientas")
    give(page, write_workbook(given / "nuevas.xlsx", Nuevas=sales[-20:]), "Elegir un archivo")
    expect(page.locator("#added")).to_contain_text("Se han añadido 20 filas de nuevas.xlsx")
    for button, result in ("Buscar filas parecidas", "similar"), ("Completar celdas", "fill"):
        page.get_by_role("button", name=button).click()
        save(page.locator(f"section[id^={result}]").get_by_text("Descargar para Excel"), got)
    for step in ("similar", "filled"):
        repeat(page, step, cli)

    go(page, "Descargar")
    for button in page.locator("#downloads button").all():
        save(button, got)
    expect(page.locator("#downloads .badge")).to_have_text("Guardado")
    repeat(page, "download", cli)
    expect(page.locator("#download-command [data-download]", has_text=book.name)).to_have_count(1)
    assert len(list(got.iterdir())) == 7
    for path in got.iterdir():
        read = sheets_of if path.suffix == ".xlsx" else Path.read_bytes
        assert read(path) == read(tmp_path / path.name), path.name
    workbook = sheets_of(got / "ventas de 2024-predicciones.xlsx")
    assert len(workbook["rechazados"]) == 2

    # The saved model predicts a typed row as it did that row of the file.
    give(page, got / "precio.vecinos", "Abrir un modelo guardado")
    expect(page.locator("#step-train .eyebrow")).to_contain_text("precio.vecinos")
    page.get_by_label("Escribir una fila").check()
    form = page.locator("#typed")
    form.get_by_label("municipio").select_option(houses[0, "city"])
    form.get_by_label("dormitorios").select_option(str(houses[0, "beds"]))
    for name in ("sqft", "built", "date", "lat", "lon"):
        form.get_by_label(SPANISH[name], exact=True).fill(str(houses[0, name]).replace(".", ","))
    shown(page, "button", "Predecir").click()
    header, first, *_ = workbook["predicciones"]
    assert amount(page.locator(".single .result h2")) == round(first[header.index("predicción")])
    expect(form).to_contain_text("Para elegir los comparables se necesita: municipio")
    page.locator("[data-reject]").first.click()
    expect(page.locator("#n-rejected")).to_be_visible()
    with page.expect_response("**/predict_typed") as again:
        shown(page, "button", "Predecir").click()
    assert "1 comparable rechazado" in again.value.json()["html"]
    assert not re.search(r"--[a-z]", page.locator("main").evaluate(WITHOUT_COMMANDS))


WITHOUT_COMMANDS = """(main) => {
    const copy = main.cloneNode(true);
    copy.querySelectorAll("pre").forEach((command) => command.remove());
    return copy.textContent;
}"""


def test_bad_and_ambiguous_files_lose_nothing_and_markup_stays_text(open_tab, tmp_path):
    page, problem = (page := open_tab()), page.locator(".problem")
    lines = [f"{MARKUP}{n % 2},{n % 12 + 1:02}/0{n % 7 + 1}/2024,{n % 4}" for n in range(60)]
    table = tmp_path / f"{MARKUP}.csv"
    table.write_text("\n".join([f"{MARKUP},sold,<b>stars</b>", *lines]))
    (tmp_path / "total.csv").write_text("house,price\na,1\nb,2\nc,4\nTOTAL,7\n")
    give(page, tmp_path / "total.csv")
    give(page, table, "Choose a corrected file")
    expect(problem).to_contain_text("Which comes first in the file's dates?")
    expect(problem).to_be_focused()
    assert "--" not in problem.inner_text()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(shown(page, "heading", table.name)).to_be_visible()
    expect(page.locator("#data-command pre")).to_contain_text("--date-order dmy")

    (tmp_path / "broken.xlsx").write_bytes(b"PK\x03\x04" + bytes(100))
    give(page, tmp_path / "broken.xlsx", "Choose another file")
    expect(problem).to_contain_text("broken.xlsx could not be read")
    assert "vecinos-app-" not in problem.inner_text()
    page.get_by_label(f"Type of {MARKUP}").select_option(label="Number")
    expect(problem).to_contain_text(f"{table.name} could not be read")
    expect(page.get_by_label(f"Type of {MARKUP}")).to_have_value("")

    go(page, "Train")
    page.get_by_label("Column to predict").select_option("<b>stars</b>")
    page.get_by_label("Classic").check()
    shown(page, "button", "Train").click()
    expect(problem.locator(".buttons button")).to_have_count(2)
    problem.locator(".buttons button").first.click()
    shown(page, "link", "Next: predict").click()
    give(page, table)
    page.locator("#rows .row").first.click()
    expect(page.locator(".comparables")).to_contain_text(MARKUP)
    expect(shown(page, "heading", "Predict <b>stars</b>")).to_be_visible()
    assert page.locator("main img").count() == 0


def test_a_cancelled_training_stops_and_leaves_the_earlier_model(app, open_tab, tmp_path):
    page = open_tab()
    train_on_the_sales(page)
    price = amount(price_of(page))
    large = pl.DataFrame(np.random.default_rng(0).normal(size=(8000, 12)).round(3))
    large.with_columns(y=pl.col("column_0").sin()).write_csv(tmp_path / "large.csv")
    go(page, "Data")
    give(page, tmp_path / "large.csv", "Choose another file")
    expect(shown(page, "heading", "large.csv")).to_be_visible()
    go(page, "Train")
    page.get_by_label("Column to predict").select_option("y")
    shown(page, "button", "Train again").click()
    expect(page.locator("#job")).to_contain_text(re.compile("Training the model.+"))
    (worker,) = app.workers()
    shown(page, "button", "Cancel").click()
    expect(page.locator(".problem")).to_contain_text("You still have the earlier model")
    assert not Path("/proc", worker).exists()
    expect(page.locator(".eyebrow")).to_have_text("Model of price · sales.csv")
    go(page, "Predict")
    workbook = sheets_of(save(shown(page, "button", "Download for Excel"), tmp_path))
    header, first, *_ = workbook["predictions"]
    assert round(first[header.index("prediction")]) == amount(price_of(page)) == price


def test_two_tabs_a_double_click_a_reload_and_a_stopped_server(app, open_tab, cli, tmp_path):
    page, warnings = open_tab(), []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    train_on_the_sales(page)
    other = open_tab(step="#predict")
    in_the_table = other.locator("#rows .prediction").first
    before = in_the_table.inner_text()

    # The second click lands on the next comparable, which has taken the place of the first.
    box = page.locator("[data-reject]").first
    box.click()
    expect(page.locator("[data-restore]")).to_be_focused()
    box.dispatch_event("click", {"detail": 2})
    expect(in_the_table).not_to_have_text(before)
    expect(other.locator("#n-rejected")).to_have_text("1 comparable rejected")
    assert amount(in_the_table) == amount(price_of(page))

    page.get_by_text("Try other values").click()
    page.locator(".trial").get_by_label("sqft").fill("many")
    expect(page.locator(".mistake")).to_have_text("'sqft' takes a number, not 'many'.")
    page.locator(".trial").get_by_label("sqft").fill("900")
    expect(page.locator(".was")).to_be_visible()
    tried = amount(price_of(page))
    go(page, "Tools")
    page.go_back()
    page.reload()
    expect(page.locator(".trial").get_by_label("sqft")).to_have_value("900")
    assert amount(price_of(page)) == tried and warnings == ["beforeunload"]
    expect(page.locator("[data-restore]")).to_have_count(1)

    # A tab that has not heard of a new model cannot change it by mistake.
    other.route("**/state*", lambda route: route.fulfill(json=frozen))
    frozen = app.state() | {"html": None}
    go(page, "Tools")
    shown(page, "button", "Use the example's rows").dblclick()
    expect(page.locator("#added")).to_contain_text("The model has 912 rows")
    go(other, "Tools")
    shown(other, "button", "Use the example's rows").click()
    expect(other.locator("#refusal")).to_contain_text("perhaps in another tab")
    other.unroute("**/state*")
    expect(other.locator("#added")).to_contain_text("The model has 912 rows")

    shown(page, "button", "Español").click()
    expect(shown(other, "heading", "Herramientas")).to_be_visible()
    assert warnings == ["beforeunload"]
    expect(page.locator("#copies a")).to_have_count(2)
    price = page.locator("#rows .prediction").first.text_content()
    app.process.send_signal(signal.SIGTERM)
    expect(page.get_by_text("vecinos se ha cerrado")).to_be_visible()
    expect(page.locator("#added")).to_contain_text("912")
    until(lambda: app.process.poll() is not None)
    assert list(app.temporary.iterdir()) == []
    model, rejected = sorted(
        (save(link, tmp_path) for link in page.locator("#copies a").all()), reverse=True
    )
    houses = vecinos.examples.path("houses")
    first = cli("predict", model, houses, "--exclude", rejected, "--json").json[0]
    assert f"{first['prediction']:,.0f}" == price.replace(".", ",")
