"""How the training file was written, for later files that do not show it themselves."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Habits:
    """The decimal mark and the order of dates hold only for files with the same separator."""

    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    percents: tuple[str, ...] = ()  # the columns that were written as percentages
