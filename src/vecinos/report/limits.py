"""How much a page of predictions holds, so that a browser opens it in seconds."""

from vecinos.errors import VecinosError, option_name, spelled

MAX_ROWS, MAX_VALUES, MAX_MEGABYTES = 20_000, 5_000_000, 50


def check_size(n_rows: int, n_values: int = 0, n_bytes: int = 0) -> None:
    """Refuse a page that is too large. Call it early with partial counts, to refuse quickly."""
    if n_rows > MAX_ROWS:
        fewer = spelled("give it a part of them", "choose some with explain --row 1-500")
        raise VecinosError(
            f"a page of predictions holds at most {MAX_ROWS:,} rows, and the table has more; "
            f"{fewer}, or write a table instead"
        )
    if n_values > MAX_VALUES or n_bytes > MAX_MEGABYTES * 10**6:
        limit = f"{MAX_VALUES:,} values" if n_values > MAX_VALUES else f"{MAX_MEGABYTES} MB"
        raise VecinosError(
            f"a page of predictions holds at most {limit}, and this one needs more; give it fewer "
            f"rows, fewer columns with {option_name('keep')}, or fewer neighbours with "
            f"{option_name('top')}"
        )
