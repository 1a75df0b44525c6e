"""A spreadsheet's number formats, such as `#,##0.00 "€"` or `dd/mm/yyyy`, as styles."""

import re
from functools import lru_cache

from vecinos.data.tables.styles import NUMBER, DateStyle, DurationStyle, NumberStyle, Style

GENERAL = "General"
# A workbook gives these by number alone (ECMA-376, 18.8.30). The reader's locale writes 14 and 22.
BUILT_IN = {
    "1": "0",
    "2": "0.00",
    "3": "#,##0",
    "4": "#,##0.00",
    "9": "0%",
    "10": "0.00%",
    "14": "[date]",
    "15": "d-mmm-yy",
    "16": "d-mmm",
    "17": "mmm-yy",
    "18": "h:mm AM/PM",
    "19": "h:mm:ss AM/PM",
    "20": "h:mm",
    "21": "h:mm:ss",
    "22": "[date] h:mm",
    "37": "#,##0;(#,##0)",
    "38": "#,##0;(#,##0)",
    "39": "#,##0.00;(#,##0.00)",
    "40": "#,##0.00;(#,##0.00)",
    "45": "mm:ss",
    "46": "[h]:mm:ss",
}
_TOKEN = re.compile(r'(?is)"[^"]*"|[\\_*].|\[[^]]*\]|general|am/pm|e[-+]|([dmyhs])\1*|.')
_DIGITS = ("0", "#", "?")
_DECIMALS_IN_GENERAL = 10


def is_percent(code: str) -> bool:
    """Return whether a format multiplies by 100. A quoted or escaped sign is only text."""
    return "%" in _tokens(code)


@lru_cache(256)
def format_style(code: str) -> Style:
    """Return how a format writes a cell. One that cannot be followed writes it as General does."""
    sections: list[list[str]] = [[]]
    for token in _tokens(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    first = sections[0]
    if any(re.fullmatch(r"(?i)\[?[dmyhs]+\]?|\[date\]", token) for token in first):
        return _time_style(first)
    general = NumberStyle(most_decimals=_DECIMALS_IN_GENERAL)
    places = _places(first)
    digits = first[places] if places else []
    # These are conditions, exponents, fractions, and the commas that divide by 1,000.
    is_unusual = re.search(r"(?i)\[[<>=]|[0#]e[-+]|[?#]/|[0#],(?![0#?])", _codes(first))
    if not places or is_unusual:
        return general
    positive, negative = (_pattern(one) for one in (first, *sections[1:], [])[:2])
    negative = negative if negative and negative != positive else f"-{positive}"
    if digits[0].lower() == "general":
        return NumberStyle(positive, negative, most_decimals=_DECIMALS_IN_GENERAL)
    point = digits.index(".") if "." in digits else len(digits)
    whole, fraction = digits[:point], digits[point:]
    mask = "".join("0" if token in _DIGITS else _literal(token) for token in whole if token != ",")
    return NumberStyle(
        positive,
        negative,
        thousands=None if "," in whole else "",
        decimals_if_whole=fraction.count("0"),
        least_decimals=fraction.count("0"),
        most_decimals=sum(map(fraction.count, _DIGITS)),
        mask=mask if mask.strip("0") else "0" * max(whole.count("0"), 1),
    )


def _tokens(code: str) -> list[str]:
    return [found[0] for found in _TOKEN.finditer(code)]


def _codes(tokens: list[str]) -> str:
    return "".join(token for token in tokens if token[0] not in '"\\_*')


def _places(tokens: list[str]) -> slice | None:
    found = [at for at, one in enumerate(tokens) if one in _DIGITS or one.lower() == "general"]
    return slice(found[0], found[-1] + 1) if found else None


def _pattern(tokens: list[str]) -> str:
    if not (places := _places(tokens)):
        return ""
    before, after = (
        "".join(map(_literal, t)) for t in (tokens[: places.start], tokens[places.stop :])
    )
    return f"{before}{NUMBER}{after}".strip()


def _literal(token: str) -> str:
    """Return the text that a token prints. Colours and padding print none."""
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":
        return ""
    return token[1:-1] if token[0] == '"' else token[-1] if token[0] == "\\" else token


def _time_style(tokens: list[str]) -> Style:
    plain = [token.lower().strip("[]") for token in tokens]
    fields = [at for at, one in enumerate(plain) if re.fullmatch("[dmyhs]+|date", one)]
    parts = list(map(_literal, tokens))
    for before, at, after in zip([None, *fields], fields, [*fields[1:], None], strict=False):
        code = plain[at]
        # Beside hours or seconds, "mm" is the minutes.
        is_timed = (before is not None and plain[before][0] == "h") or (
            after is not None and plain[after][0] == "s"
        )
        code = code.replace("m", "n") if is_timed and len(code) <= 2 else code[:4]
        parts[at] = f"{{{code}}}"
    pattern = re.sub("(?i)am/pm", "{A}M", "".join(parts))
    pattern = re.sub(r"\{ss\}\.0+", "{ss}.{fff}", pattern)
    if re.search(r"\{[dmyA]", pattern):
        return DateStyle(pattern, is_exact=False)
    return DurationStyle(pattern.replace(".{fff}", ""))
