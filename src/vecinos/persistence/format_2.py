"""Upgrading a document of format 2 to format 3.

Format 2 saved the resampling scheme as an English sentence, and this is the only code that parses
one. Most other keys are unchanged, and are checked once they are read as format 3.
"""

import re

from vecinos.persistence.document import Document

_ENDINGS = (
    r"(?:, repeated (?P<repeats>\d+) times)?"
    r"(?:, by (?P<column>.+)|, with (?P<copies>copies) together)?"
)
_SENTENCES = {
    "k_fold": r"(?:stratified|(?P<groups>grouped)) (?P<folds>\d+)-fold cross-validation",
    "hold_out": r"(?:stratified|(?P<groups>grouped)) hold-out of (?P<percent>[\d.]+(?:e-\d+)?)%",
    "bootstrap": r"bootstrap(?P<groups> of groups)?, (?P<resamples>\d[\d,]*) resamples?",
    "leave_one_out": r"leave-one-out",
    "leave_one_group_out": r"leave-one-(?P<groups>group)-out",
    "forward": r"(?P<folds>\d[\d,]*) (?P<groups>grouped )?folds? forward in time",
    "given": r"(?P<folds>\d[\d,]*) folds? (?:as given|by (?P<splitter>\w+))",
}


def upgraded(old: Document) -> Document:
    """Upgrade the document of a file, which has "rows", or of a folder, which has "shards"."""
    if "shards" in old:
        model = _model(old["model"])
        return old | {"model": model, "shards": list(map(_rows, old["shards"]))}
    model = _model(old["model"])
    return old | {"model": model, "rows": _rows(old["rows"])}


def _model(old: Document) -> Document:
    parameters, learned, validation = dict(old["parameters"]), old["learned"], old["validation"]
    del parameters["plain_calibration"]
    if learned and "noise" in learned:
        learned = learned | {"kind": "kriging"}
    elif learned:
        # Its pool of distances gives way to the one that they lay around. Its k and cut-off were
        # chosen with blanks that cost nothing.
        kept = {key: learned[key] for key in ("trend", "smoothing")}
        learned = kept | {"kind": "vote", "blank_cost": 0.0}
    if validation:
        resampling = dict(validation["resampling"])
        del resampling["forward"]  # The sentence says so too.
        resampling["scheme"] = _scheme(resampling.pop("description"))
        validation = validation | {"resampling": resampling}
    return old | {
        "columns": [
            {"outliers" if key == "wild" else key: value for key, value in column.items()}
            | {"low_value": None}
            for column in old["columns"]
        ],
        "parameters": parameters | {"idle_columns": []},
        "target": old["target"] and old["target"] | {"low_value": None, "capped": []},
        "learned": learned,
        "validation": validation,
        "familiar": [],
        "notices": [],
    }


def _rows(old: Document) -> Document:
    names, groups = old["row_names"], old["groups"]
    old = old | {"groups": groups and groups | {"copies": None}}
    return old | (
        {"row_ids": None} if isinstance(names, list) else {"row_names": None, "row_ids": names}
    )


def _scheme(sentence: str) -> Document:
    """Return the scheme that a sentence describes. An unknown sentence is kept as its name."""
    method, parts = "other", {"splitter": sentence}
    for name, pattern in _SENTENCES.items():
        if found := re.fullmatch(pattern + _ENDINGS, sentence, re.DOTALL):
            method, parts = name, {key: text for key, text in found.groupdict().items() if text}
            break
    # The sentence of leave-one-out says that it is grouped only by naming the column.
    is_grouped = "groups" in parts or (method == "leave_one_out" and "column" in parts)
    return {
        "method": method,
        "n_folds": int(parts.get("folds", "1").replace(",", "")),
        "n_repeats": int(parts.get("repeats", parts.get("resamples", "1")).replace(",", "")),
        "proportion": float(f"{float(parts.get('percent', 0)) / 100:g}"),
        "grouping": "groups" if is_grouped else parts.get("copies"),
        "column": parts.get("column"),
        "splitter": parts.get("splitter"),
    }
