"""The closed list of units and currencies. Beside any other word, a number is part of a code.

The units are CLDR's, in English and Spanish, and some common ones that it lacks.
"""

import re
from functools import cache
from typing import Any, cast

from vecinos.data.tables.spelling import without_accents

# A bar separates the spellings of one unit. `$` stands alone, since many countries use it.
_CURRENCIES = """
    $; USD|US$|U$S|U$D|dollars|dollar|dólares|dólar; EUR|€|euros|euro; GBP|£; ¥; JPY; CNY|RMB;
    INR|₹|Rs; BRL|R$; MXN|MX$; PEN|S/|soles; CRC|₡; PYG|₲|Gs; CLF|UF; UTM; CLP|CLP$; COP|COL$;
    ARS|AR$; UYU|$U; DOP|RD$; BOB|Bs; GTQ; HNL; VES; CAD|CA$|C$; AUD|A$|AU$; NZD|NZ$; CHF; SEK; NOK;
    DKK; PLN|zł; CZK; HUF; RUB|₽; KRW|₩; ILS|₪; ZAR; AED; SGD|S$; HKD|HK$; NGN|₦; PKR; IDR|Rp;
    THB|฿; ₱; ₺; ₫; pesos
"""
_OTHER_UNITS = """
    m²|mt2|mts2|sqm|sq m|sq meter|sq meters; m|mt|mts; km|kms; kg|kgs|kilo|kilos; g|gr|grs; lb|lbs;
    sq ft|sqft|sq feet|sf; yd²|sq yd|sq yards|sqyd; cm³|cc; L|lt|lts|ltr; hr|h|hrs|hs; min|mins;
    sec|s|secs|seg; mth|mo|mos; km/h|kph|kmh|kmph; km/l|kmpl; bhp; CV; PS; rpm; bpm; mAh; Ah; Wh;
    MWh; kVA; kV; dB; Mbps; Gbps; kbps; fps; kgm; IU|UI; mcg; mmol; °C|ºC; °F|ºF; °|º; mL; MB; kB;
    bedrooms|bedroom|beds|bed|bd|bds|br|BHK|dormitorios|dormitorio|dorm|dorms|recámaras|recámara;
    bathrooms|bathroom|baths|bath|ba|baños|baño; rooms|room|habitaciones|habitación|hab;
    ambientes|ambiente|amb; units|unit|unidades|unidad|uds|pcs; points|pts|puntos
"""
# CLDR has these too, but after a number they are more often an ordinal, an hour or a code.
_NOT_UNITS = {"st", "pm", "rd", "th", "ch", "al", "em", "to", "bu", "se", "dec", "dic", "sun", "a"}
# Of the units of one letter, only these are taken, since `3B` and `12A` are flats and seats.
_LETTERS, _LETTERS_AFTER_A_SPACE = set("mglhLVW%°º‰"), set("stdJN")
# These words may follow a unit without changing it. Any others are part of the unit.
_QUALIFIER = re.compile(
    r"(?i),? (total(es)?|[uú]tiles|construidos|cubiertos|ap?prox\.?|built|old|de edad)$"
)
_PER = re.compile(r" ?/ ?| (?:per|por|al|a) ")
# Wherever these currencies are used, a point marks the thousands.
_WITH_DECIMAL_COMMA = {"CLF", "UTM", "CLP", "COP", "ARS", "UYU", "PYG", "BRL", "IDR"}
_SECONDS = {"hr": 3600, "min": 60, "sec": 1}


def _plain(spelling: str) -> str:
    """Drop what varies freely in the spelling of a unit: accents, points, spaces, superscripts."""
    return without_accents(spelling).translate(str.maketrans("²³μ⋅", "23µ·", ". ^"))


def _groups(table: str) -> list[list[str]]:
    return [group.strip().split("|") for group in table.split(";")]


_CURRENCY_OF = {_plain(one).lower(): group[0] for group in _groups(_CURRENCIES) for one in group}


@cache
def _known_units() -> dict[str, str]:
    """Map each plain spelling, and then each in lower case, to its unit's usual symbol."""
    from babel import localedata

    known = {_plain(one): group[0] for group in _groups(_OTHER_UNITS) for one in group}
    usual: dict[str, str] = {}
    for language in ("en", "es"):
        data = localedata.LocaleDataDict(cast("Any", localedata.load(language)))
        for unit, widths in data["unit_patterns"].items():
            forms = [widths.get(width, {}) for width in ("short", "long")]
            patterns = [form[n] for form in forms for n in ("one", "other") if n in form]
            spellings = [pattern[3:].strip() for pattern in patterns if pattern.startswith("{0}")]
            if spellings and unit not in usual:
                symbol = known.get(_plain(spellings[0]), spellings[0])
                # A grain is no gram, though both are written "gr".
                usual[unit] = unit if symbol in usual.values() else symbol
            for spelling in spellings:
                known.setdefault(_plain(spelling), usual[unit])
    known |= {"Nm": "N⋅m", "l": "L"}
    # Where case tells two units apart, as in mW and MW, the first listed serves any other case.
    return {spelling.lower(): known[spelling] for spelling in reversed(known)} | known


def currency_of(spelling: str) -> str | None:
    return _CURRENCY_OF.get(_plain(spelling).lower())


def _simple_unit(spelling: str, is_attached: bool) -> str | None:
    if currency := currency_of(spelling):
        return currency
    if (plain := _plain(spelling)) == "%":
        return plain
    is_allowed = plain in _LETTERS or (plain in _LETTERS_AFTER_A_SPACE and not is_attached)
    if plain.lower() in _NOT_UNITS or (len(plain) <= 1 and not is_allowed):
        return None
    if not (plain[0].isalpha() or plain[0] in "°‰"):  # This spares a range the loading of the list.
        return None
    return _known_units().get(plain) or _known_units().get(plain.lower())


def without_qualifier(spelling: str) -> str:
    return _QUALIFIER.sub("", spelling)


def unit_of(spelling: str, is_attached: bool = False) -> str | None:
    """Return a key that all spellings of a unit share, or None if the words are no unit.

    A unit may be a ratio, as `€/mes` is, or be followed by other words, as in `km del centro`.
    `is_attached` says that no space parts it from its number.
    """
    if unit := _simple_unit(spelling, is_attached):
        return unit
    if len(parts := _PER.split(spelling)) == 2 and (over := _simple_unit(parts[0], is_attached)):
        under = _simple_unit(parts[1], False) or (parts[1].isalpha() and parts[1].lower())
        return f"{over}/{under}" if under else None
    words = spelling.split(" ")
    for n_words in range(len(words) - 1, 0, -1):
        rest = " ".join(words[n_words:]).lower()
        if any(map(str.isdigit, rest)):
            break
        if unit := _simple_unit(" ".join(words[:n_words]), is_attached):
            return f"{unit} {rest}"
    return None


def is_listed(spelling: str) -> bool:
    """Return whether a unit, or a ratio of two, is spelled with no word from outside the list."""
    parts = [spelling] if _simple_unit(spelling, False) else _PER.split(spelling)
    return all(_simple_unit(part, False) for part in parts)


def seconds_in(unit: str | None) -> int | None:
    """Return the length of an hour, a minute or a second. Beside those, `m` is a minute."""
    return _SECONDS.get("min" if unit == "m" else unit or "")


def is_time(unit: str | None) -> bool:
    return unit in _SECONDS


def has_decimal_comma(unit: str | None) -> bool:
    return re.split("[ /]", unit or "")[0] in _WITH_DECIMAL_COMMA


def with_unit(number: str, symbol: str | None) -> str:
    """Write a number with its unit, on the side where that is usual."""
    if not symbol or symbol == "%":
        return number + (symbol or "")
    if currency_of(symbol) and symbol != "€" and not symbol.islower():
        sign, size = ("-", number[1:]) if number.startswith("-") else ("", number)
        return f"{sign}{symbol} {size}" if symbol[-1].isalpha() else sign + symbol + size
    return f"{number} {symbol}"
