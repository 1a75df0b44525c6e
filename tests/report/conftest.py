import shutil
from typing import Any, NamedTuple

import pytest
from browsers import Chromium, firefox
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


class Visit(NamedTuple):
    page: Any
    requests: list[str]
    complaints: list[str]


@pytest.fixture(scope="module")
def browse():
    """Opens a file in headless Chromium, and records what it asks for and complains of."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("chromium is not on PATH; install it to test the pages in a browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        context = browser.new_context()

        def visit(path):
            seen = Visit(context.new_page(), [], [])
            seen.page.on("request", lambda request: seen.requests.append(request.url))
            # A request that the page's policy blocks is reported on the console.
            seen.page.on("console", lambda message: seen.complaints.append(message.text))
            seen.page.on("pageerror", lambda error: seen.complaints.append(str(error)))
            seen.page.goto(path.as_uri())
            return seen

        yield visit
        browser.close()


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    """Each browser in turn, for the tests that need only `open`, `run` and `pdf`."""
    if request.param == "chromium":
        yield Chromium(request.getfixturevalue("browse"))
    elif program := shutil.which("firefox-esr") or shutil.which("firefox"):
        with firefox(program, tmp_path_factory.mktemp("profile")) as running:
            yield running
    else:
        pytest.skip("firefox is not on PATH; install it to test the pages in it")
