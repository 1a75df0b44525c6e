"""Upgrading a document of format 1 to format 2.

Format 1 left some things to be worked out on loading. Their rules are frozen here: which terms
Auto's trend has, and how its probabilities are smoothed. Its columns count as declared, so that no
later check of a table applies to them.
"""

import numpy as np

from vecinos.persistence.document import Document


def upgraded(old: Document) -> Document:
    """Upgrade the document of a file, or of a folder, which has "shards"."""
    model, training = _model(old["model"]), old["model"]["training"]
    n_rows_given = training["rows_given"]
    if "shards" in old:
        shards = [_rows(shard, shard["targets"], n_rows_given) for shard in old["shards"]]
        return {"model": model, "totals": _totals(old["census"], n_rows_given), "shards": shards}
    y = training["target"]["values"] if training["target"] else np.zeros(len(training["values"]))
    return {"model": model, "rows": _rows(training, y, n_rows_given)}


def _model(old: Document) -> Document:
    training, setting, learned = old["training"], old["setting"], old["learned"]
    target, file_format = training["target"], training["habits"]
    unchecked: Document = {
        "declared": True,
        "missing_code": None,
        "wild": [],
        "blank_is_absent": False,
    }
    plain_vote = {"cutoff": None, "boosts": None}
    return {
        "estimator": old["estimator"],
        "options": old["parameters"],
        "columns": [
            _only(c, "name", "kind", "levels", "unit") | unchecked for c in training["columns"]
        ],
        "named": training["named"],
        "target": target
        and _only(target, "name", "labels", "dtype")
        | {"positive": old["positive"], "missing_code": None, "order": None},
        "file_format": file_format and {"percents": [], "headerless_width": None} | file_format,
        "parameters": setting
        | {"plain_calibration": True, "constraints": {"same": [], "earlier": None}},
        "decision": (old["tuning"] or learned or {"decision": plain_vote})["decision"],
        "learned": learned and _learned(learned, setting, training),
        "validation": _validation(old),
    }


def _rows(old: Document, y: object, n_rows_given: int) -> Document:
    rows = _only(old, "values", "row_numbers", "sample_weight")
    return rows | {"n_rows_given": n_rows_given, "y": y, "groups": None, "row_names": None}


def _totals(old: Document, n_rows_given: int) -> Document:
    same = _only(old, "blanks", "largest", "class_sizes", "target_low", "target_high", "weighted")
    renamed = {"n_rows": old["rows"], "target_sum": old["target_total"]}
    return same | renamed | {"n_rows_given": n_rows_given}


def _only(data: Document, *keys: str) -> Document:
    return {key: data[key] for key in keys}


def _validation(old: Document) -> Document | None:
    """Return the validation of format 2, from a CV estimator's "tuning" or Auto's "validation"."""
    if (found := old["tuning"] or old["validation"]) is None:
        return None
    target, folds, held_out = old["training"]["target"], found["folds"], found["held_out"]
    splits, has_classes = folds["splits"], target["labels"] is not None
    if old["tuning"]:
        table, rows_scored = found["table"], found["rows_scored"]
    else:
        candidate = _only(old["setting"], "n_neighbors", "metric", "scale", "weights")
        scores = {name: by_fold[None] for name, by_fold in found["scores"].items()}
        table, rows_scored = {"candidates": [candidate], "scores": scores}, folds["rows"]
    # A folder of shards has an empty split for each fold, and only the scored rows' targets.
    are_listed = all(len(split["test"]) for split in splits)
    return table | {
        "chosen": found.get("chosen", 0),
        "scoring": found["scoring"],
        "select": found.get("select", "best"),
        "limited_by_brier": False,
        "resampling": {
            "description": folds["description"],
            "n_rows": folds["rows"],
            "n_rows_scored": rows_scored,
            "n_splits": len(splits) or folds["rows"],
            "is_pooled": folds["pooled"] or all(len(split["test"]) == 1 for split in splits),
            "forward": False,
        },
        "folds": {"splits": splits, "leaves_one_out": not splits} if are_listed else None,
        "held_out": {
            **_only(held_out, "estimates", "rows"),
            "classes": held_out["winners"] if has_classes else None,
            "truth": target["values"][held_out["rows"]],
            "weights": None,
            "groups": None,
        },
        "decided": found.get("decided") if has_classes else None,
        "time_check": None,
    }


def _learned(old: Document, setting: Document, training: Document) -> Document:
    has_classes, trend = training["target"]["labels"] is not None, None
    if old["slopes"] is not None or old["strength"]:
        terms, weights = _terms(setting, training), np.array(setting["column_weights"])
        # Format 1 multiplied each term by the square root of its column's weight.
        columns = np.concatenate([terms["numbers"], terms["numbers"], terms["level_columns"]])
        slopes = old["slopes"] * np.sqrt(weights[weights != 0][columns])[:, None]
        trend = {"terms": terms, "slopes": slopes, "strength": old["strength"]}
    smoothing = 0.1 / (setting["n_neighbors"] + 0.5) if has_classes else 0.0
    return {"trend": trend, "smoothing": smoothing}


def _terms(setting: Document, training: Document) -> Document:
    """Return the terms of the trend, which format 1 did not save.

    A numeric column that varies has two terms. A nominal column has one for each of its 100
    commonest levels that occurs at least twice. The heaviest columns are taken, up to 1,500 terms.
    """
    used = np.flatnonzero(setting["column_weights"])
    weights, sizes, levels = np.array(setting["column_weights"])[used], np.zeros(len(used), int), {}
    for at, position in enumerate(used):
        cells = training["values"][:, position]
        if training["columns"][position]["kind"] != "nominal":
            filled = cells[~np.isnan(cells)]
            sizes[at] = 2 * (len(filled) > 1 and np.ptp(filled) > 1e-300)
            continue
        codes, counts = np.unique(np.nan_to_num(cells, nan=-1), return_counts=True)
        too_rare = np.sort(counts)[-101] if len(counts) > 100 else 1
        levels[at] = codes[(counts > too_rare) & (counts < len(cells))].astype(np.int64)
        sizes[at] = len(levels[at])
    heaviest = np.argsort(-weights)
    cut = weights[heaviest][sizes[heaviest].cumsum() > 1500].max(initial=0)
    kept = np.flatnonzero((sizes > 0) & (weights > cut)).tolist()
    flags = np.array([(at, code) for at in kept for code in levels.get(at, ())], np.int64)
    numbers = np.array([at for at in kept if at not in levels], np.int64)
    columns, codes = flags.reshape(-1, 2).T
    return {"numbers": numbers, "level_columns": columns, "level_codes": codes}
