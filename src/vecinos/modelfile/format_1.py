"""Bringing a document of format version 1 up to date, so that its model answers as it did."""

from typing import Any


def migrated(model: dict[str, Any]) -> dict[str, Any]:
    """Changes `model` in place. Fields that format 1 lacked otherwise take their defaults."""
    for column in model["training"]["columns"]:
        column["declared"] = True  # no check of the table applies to it
    model["setting"]["plain_calibration"] = True
    for scored in filter(None, (model["tuning"], model["validation"])):
        scored["folds"]["leaves_one_out"] = not scored["folds"]["splits"]
    return model
