"""Reading the options in which a user says something about some of the columns."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from vecinos.data.columns import ColumnType
from vecinos.data.schema import Target
from vecinos.errors import VecinosError, spelled, suggestion


def by_position(choices: Mapping[Any, Any] | None, names: list[str], option: str) -> dict[int, Any]:
    """Key a user's choices by column position. The user may give names or positions."""
    if not isinstance(choices, Mapping | None):
        raise VecinosError(f"{option} must be a dict from column names to choices; got {choices!r}")
    place, found = {name: at for at, name in enumerate(names)}, {}
    for key, choice in (choices or {}).items():
        if str(key) in place:
            found[place[str(key)]] = choice
        elif isinstance(key, Integral) and 0 <= int(key) < len(names):
            found[int(key)] = choice
        else:
            raise VecinosError(
                f"{option} names {key!r}, which is not a predictor; {suggestion(key, names)}"
            )
    return found


def declared_types(
    column_types: Any, names: list[str], target: Target | None
) -> dict[int, ColumnType]:
    """Return the types that the user declared for predictors, by the predictors' positions."""
    if target and declared_target_type(column_types, names, target):
        column_types = {k: v for k, v in column_types.items() if k != (target.name or "y")}
    return by_position(column_types, names, spelled("column_types", "a type option"))


def declared_target_type(column_types: Any, names: list[str], target: Target | None) -> str | None:
    """Return the type that the user declared for the target, if it is one that a target can have.

    In a "numeric" target no number is taken for a missing-value code, and in a "nominal" one no
    spellings are merged.
    """
    name = target and (target.name or "y")
    if not isinstance(column_types, Mapping) or name is None or name in names:
        return None
    declared = column_types.get(name)
    return declared if isinstance(declared, str) and declared in ("numeric", "nominal") else None
