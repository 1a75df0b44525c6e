"""What the app says to people who type no options, and how it reads what they do type."""

import datetime as dt
import re

import pytest

import vecinos
from vecinos.data.columns.quantities import DateColumn, NumberColumn
from vecinos.errors import VecinosError, on_command_line
from vecinos.language import _
from vecinos.notices import Notice
from vecinos.server.app.fields import Field
from vecinos.server.app.messages import plainly, worded
from vecinos.server.app.settings import Reading
from vecinos.text.notice_templates import TEMPLATES


@pytest.mark.parametrize(
    ("message", "plain"),
    [
        ("it is odd; correct it, or if it is real, pass --numeric a", "It is odd; correct it."),
        ("a.csv: skipped 2 rows (to keep them, pass --as-is)", "a.csv: skipped 2 rows."),
        ("--within limits 'a' twice", "“Must be within” limits 'a' twice."),
        ("it holds '--na; x'; fix '--k'; or pass --na x", "It holds '--na; x'; fix '--k'."),
        ("the neighbours' k is low; pass -k 5; it's fine", "The neighbours' k is low; it's fine."),
    ],
)
def test_advice_about_flags_goes_and_the_users_text_stays(message, plain):
    assert plainly(message) == plain


@pytest.mark.parametrize("lang", ["en", "es"])
def test_no_notice_advises_a_flag(lang):
    templates = [
        t for one in TEMPLATES.values() for t in ([one] if isinstance(one, str) else one[:1])
    ]
    advising = [one for one in templates if re.search(r"{option}|{advice}", one)]
    assert len(advising) > 20
    with vecinos.using_language(lang):
        for template in advising:
            text = re.sub(r"{option}|{advice}", "--some-flag x", _(str(template)))
            assert "--" not in plainly(text) and len(plainly(text)) > 30, text


def test_a_remedy_becomes_a_button_if_the_step_can_apply_it():
    notice = Notice("na_is_a_level", "read_as", ("country",), remedy={"na": ["NA"]})
    token = on_command_line.set(True)
    (with_button,), (without,) = worded([notice], Reading.names()), worded([notice])
    on_command_line.reset(token)
    assert with_button.remedies == [("Read 'NA' as blank", {"na": ["NA"]})]
    assert without.remedies == [] and "pass" not in without.text
    assert Reading(na=("?",)).answered({"na": ["NA"]}).na == ("?", "NA")


@pytest.mark.parametrize(
    ("lang", "text", "number"),
    [
        ("es", "250.000", 250_000),
        ("es", "1.234,5", 1234.5),
        ("es", "44.09232", 44.09232),
        ("es", "0.125", 0.125),
        ("es", "1,500", 1.5),
        ("es", "1.200,50 €", 1200.5),
        ("es-MX", "1,500", 1500),
        ("en", "1,500", 1500),
        ("en", "1,500.50", 1500.5),
        ("en", "1,5", 1.5),
        ("en", "-1e3", -1000),
        ("en", " ", None),
    ],
)
def test_a_typed_number_has_the_marks_of_the_language(lang, text, number):
    field = Field(NumberColumn("price", symbol="€"))
    with vecinos.using_language(lang):
        assert field.value(text) == number
        assert field.value(field.text(number and float(number))) == number


@pytest.mark.parametrize("text", ["many", "nan", "inf", "1.2.3", "1,2,3"])
def test_what_is_no_number_is_refused_and_not_taken_for_a_blank(text):
    with pytest.raises(VecinosError, match="takes a number"):
        Field(NumberColumn("price")).value(text)


def test_a_date_that_the_browser_cannot_show_stays_text():
    field = Field(DateColumn("sold"))
    assert field.value("2024-02-01") == dt.date(2024, 2, 1) and field.takes_a_picker("2024-02-01")
    assert field.value("feb-23") == "feb-23" and not field.takes_a_picker("feb-23")
