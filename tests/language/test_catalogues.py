"""Every marked string has its translation, and nothing else is in a catalogue."""

import ast
import re
import string

import pytest
from language.catalogue import ERRORS, FOLDERS, PACKAGE, PLURALS, marked, read

from vecinos.locales import Translations

UPDATE = "run `python tests/language/catalogue.py`, and fill in the empty entries"


def forms(text):
    return text if isinstance(text, tuple | list) else (text,)


def keys(catalogue):
    return {(message.context or "", *forms(message.id)) for message in catalogue if message.id}


def placeholders(text):
    return {field[1:] for field in string.Formatter().parse(text) if field[1] is not None}


def calls(tree, *names):
    found = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in found if getattr(call.func, "id", None) in names]


@pytest.fixture(scope="module", params=FOLDERS, ids=lambda path: path.stem)
def catalogue(request):
    return read(request.param)


@pytest.fixture(scope="module")
def sources():
    return {
        str(path.relative_to(PACKAGE)): ast.parse(path.read_text("utf-8"))
        for path in PACKAGE.rglob("*.py")
    }


def test_it_holds_the_marked_strings_and_no_others(catalogue):
    wanted = keys(marked())
    assert {("", "Plots"), ("", "{n:,} row", "{n:,} rows"), ("metric", "gower")} <= wanted
    assert keys(catalogue) == wanted and not catalogue.obsolete, UPDATE


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.stem)
def test_our_reader_agrees_with_babel(folder):
    wanted = {
        (m.context or "", forms(m.id)[0]): list(forms(m.string)) for m in read(folder) if m.id
    }
    assert Translations(folder).forms == wanted


def test_each_is_translated(catalogue):
    assert [m.id for m in catalogue if m.id and (m.fuzzy or not all(forms(m.string)))] == []


def test_translations_keep_the_placeholders(catalogue):
    wrong = [
        text
        for message in catalogue
        for text in (*forms(message.id), *forms(message.string))
        if message.id and placeholders(text) != placeholders(forms(message.id)[-1])
    ]
    assert wrong == []


def test_each_call_gives_the_values_that_its_message_names(sources):
    wrong = []
    for name, tree in sources.items():
        for call in calls(tree, "_", "N_", "ngettext", "Nn_", *ERRORS):
            given = {keyword.arg for keyword in call.keywords}
            given -= {"question", "answers"} if call.func.id in ERRORS else set()
            is_filled_later = call.func.id == "N_" and not given
            if isinstance(call.args[0], ast.Constant) and None not in given and not is_filled_later:
                count = {"n"} if call.func.id in PLURALS else set()
                named = {field[0] for field in placeholders(call.args[0].value)}
                wrong += [f"{name}:{call.lineno}"] * (named - count != given)
    assert wrong == []


def test_no_notice_or_message_is_put_together_in_english(sources):
    """The words of a notice are marked, and a marked string is never an f-string."""
    wrong = []
    for name, tree in sources.items():
        for call in calls(tree, "notice", "_", "N_", "ngettext", "Nn_"):
            first = call.args[0]
            if call.func.id != "notice":
                is_wrong = isinstance(first, ast.JoinedStr | ast.BinOp)
            else:
                parts = [first, *getattr(first, "values", []), getattr(first, "left", None)]
                texts = [part.value for part in parts if isinstance(part, ast.Constant)]
                is_wrong = any(letter.isalpha() for text in texts for letter in text)
            wrong += [f"{name}:{call.lineno}"] * is_wrong
    assert wrong == []


def test_no_function_that_translates_uses_the_underscore_as_a_variable(sources):
    wrong = [
        f"{name}:{node.lineno}"
        for name, tree in sources.items()
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef) and calls(function, "_")
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and node.id == "_" and isinstance(node.ctx, ast.Store)
    ]
    assert wrong == []


def test_no_line_can_break_before_a_percent_sign(catalogue):
    texts = [text for message in catalogue if message.id for text in forms(message.string)]
    assert [text for text in texts if re.search(r"\d %", text)] == []


def unmarked_words(node):
    """The strings under `node` that hold English words, outside any call that marks them."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("_", "N_", *PLURALS):
        return [text for keyword in node.keywords for text in unmarked_words(keyword.value)]
    if isinstance(node, ast.Constant | ast.JoinedStr):
        parts = getattr(node, "values", [node])
        text = "0".join(str(part.value) for part in parts if isinstance(part, ast.Constant))
        is_option = re.match(r"--?[a-z]|\w+[=(]", text)
        return [text] if re.search(r"[a-z]{2} [a-z]", text) and not is_option else []
    return [text for child in ast.iter_child_nodes(node) for text in unmarked_words(child)]


def untranslatable(tree):
    """Find the errors whose message, or one of whose values, is put together in English."""
    wrong = set()
    for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        assignments = [n for n in ast.walk(function) if isinstance(n, ast.Assign | ast.AugAssign)]
        for call in calls(function, *ERRORS):
            # A command for the user to type is the same in every language.
            given = [keyword.value for keyword in call.keywords if keyword.arg != "command"]
            message, *values = [*call.args, *given]
            values += [] if isinstance(message, ast.Constant) else [message]
            used = set().union(*(names_in(value, ast.Load) for value in values))
            for assignment in assignments:
                values += [assignment.value] * bool(names_in(assignment, ast.Store) & used)
            if isinstance(message, ast.JoinedStr | ast.BinOp) or any(map(unmarked_words, values)):
                wrong.add(call.lineno)
    return sorted(wrong)


def names_in(node, use):
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}


@pytest.mark.parametrize(
    ("body", "is_wrong"),
    [
        ("raise VecinosError('no column {name}', name=name)", False),
        ("raise VecinosError('no {what}', what=N_('such column'))", False),
        ("raise VecinosError(f'no column {name}')", True),
        ("raise VecinosError('no column ' + name)", True),
        ("raise VecinosError('no column {}'.format(name))", True),
        ("raise VecinosError('no {what}', what='such column')", True),
        ("what = f'such column as {name}'; raise VecinosError('no {what}', what=what)", True),
    ],
)
def test_the_search_for_untranslatable_errors(body, is_wrong):
    assert bool(untranslatable(ast.parse(f"def check(name): {body}"))) == is_wrong


def test_every_error_can_be_translated(sources):
    assert [f"{name}:{at}" for name, tree in sources.items() for at in untranslatable(tree)] == []
