"""What the user has chosen. The fields have the names of the library's parameters."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self


@dataclass(frozen=True)
class _Settings:
    def options(self) -> dict[str, Any]:
        """Return those that were given."""
        return {
            name: value
            for name, value in vars(self).items()
            if value not in (None, "", (), {}, False) or (name, value) in _GIVEN_THOUGH_FALSE
        }

    def answered(self, options: Mapping[str, Any]) -> Self:
        """Add the `options` of an answer or a remedy, as far as they are among these fields."""
        changes = {}
        for name in options.keys() & vars(self).keys():
            old, new = getattr(self, name), options[name]
            if isinstance(old, dict):
                new = old | new
            elif isinstance(old, tuple):
                new = tuple(dict.fromkeys([*old, *([new] if isinstance(new, str) else new)]))
            changes[name] = new
        return replace(self, **changes)

    @classmethod
    def names(cls) -> set[str]:
        return {one.name for one in fields(cls)}


_GIVEN_THOUGH_FALSE = [("header", False), ("skip_rows", 0)]


@dataclass(frozen=True)
class Format(_Settings):
    """How a file is written, where the reader cannot tell."""

    sheet: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sep: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    na: tuple[str, ...] = ()
    as_is: bool = False


@dataclass(frozen=True)
class Reading(Format):
    """How the table to learn from is read."""

    column_types: dict[str, str | list[str]] = field(default_factory=dict)
    drop: tuple[str, ...] = ()

    @property
    def format(self) -> Format:
        return Format(**{name: getattr(self, name) for name in Format.names()})


@dataclass(frozen=True)
class Training(_Settings):
    target: str | None = None
    task: str | None = None
    auto: bool = True
    same: tuple[str, ...] = ()
    earlier: str | None = None
    within: dict[str, str] = field(default_factory=dict)
    test: float | None = None
    time: str | None = None
    n_neighbors: int | None = None
    compare: bool = False

    def among(self, names: Collection[str]) -> "Training":
        """Forget the columns that are not among `names`, and any other job of the target."""
        others = set(names) - {self.target}
        return replace(
            self,
            target=self.target if self.target in names else None,
            same=tuple(name for name in self.same if name in others),
            earlier=self.earlier if self.earlier in others else None,
            within={name: limit for name, limit in self.within.items() if name in others},
            time=self.time if self.time in others else None,
        )


@dataclass(frozen=True)
class Showing(_Settings):
    """What is shown and downloaded with each prediction."""

    top: int = 5
    coverage: float | None = None


@dataclass(frozen=True)
class Similar(_Settings):
    """How similar rows are found."""

    n_neighbors: int = 5
    same: tuple[str, ...] = ()
