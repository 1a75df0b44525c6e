"""Reading format version 1, as a document of format 2 whose model answers as it did.

Format 1 left some things to be worked out on loading. Their rules are frozen here: which terms
Auto's trend has, and how its probabilities are smoothed. Its columns count as declared, so that no
later check of a table applies to them.
"""

from typing import Any

import numpy as np

Document = dict[str, Any]


def model(old: Document) -> Document:
    training, setting, learned = old["training"], old["setting"], old["learned"]
    target, habits = training["target"], training["habits"]
    checked: Document = {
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
            _only(c, "name", "kind", "levels", "unit") | checked for c in training["columns"]
        ],
        "named": training["named"],
        "target": target
        and _only(target, "name", "labels", "dtype")
        | {"positive": old["positive"], "missing_code": None, "order": None},
        "file_format": habits and {"percents": [], "headerless_width": None} | habits,
        "parameters": setting | {"constraints": {"same": [], "earlier": None}},
        "decision": (old["tuning"] or learned or {"decision": plain_vote})["decision"],
        "learned": learned and _learned(learned, setting, training),
        "validation": _validation(old),
    }


def rows_of_file(old: Document) -> Document:
    training = old["training"]
    y = training["target"]["values"] if training["target"] else np.zeros(len(training["values"]))
    return shard({**training, "targets": y}, training["rows_given"])


def shard(old: Document, n_rows_given: int) -> Document:
    rows = _only(old, "values", "row_numbers", "sample_weight")
    return rows | {
        "n_rows_given": n_rows_given,
        "y": old["targets"],
        "groups": None,
        "row_names": None,
    }


def totals(census: Document, old: Document) -> Document:
    same = _only(
        census, "blanks", "largest", "class_sizes", "target_low", "target_high", "weighted"
    )
    rows = {"n_rows": census["rows"], "n_rows_given": old["training"]["rows_given"]}
    return same | rows | {"target_sum": census["target_total"]}


def _only(data: Document, *keys: str) -> Document:
    return {key: data[key] for key in keys}


def _validation(old: Document) -> Document | None:
    """From a CV estimator's "tuning", or Auto's "validation"."""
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
        # The slopes were those of terms that had been shrunk by the root of their column's weight.
        columns = np.concatenate([terms["numbers"], terms["numbers"], terms["level_columns"]])
        slopes = old["slopes"] * np.sqrt(weights[weights != 0][columns])[:, None]
        trend = {"terms": terms, "slopes": slopes, "strength": old["strength"]}
    smoothing = 0.1 / (setting["n_neighbors"] + 0.5) if has_classes else 0.0
    return {
        "perturbations": old["tilts"],
        "n_candidates": None,
        "trend": trend,
        "smoothing": smoothing,
    }


def _terms(setting: Document, training: Document) -> Document:
    """Two for each number that varies, and one for each of a column's 100 commonest levels that
    occurs twice; of the heaviest columns, up to 1,500 terms."""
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
