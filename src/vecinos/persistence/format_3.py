"""Format version 3: every key of a saved model, and its type.

These classes are the format, and use none of the code's own types. A change here, once the format
is released, takes a new version and a migration.
"""

from typing import Any, Literal

from msgspec import Struct, field
from numpy import empty, int64, ndarray

Level = str | int | float | bool
Notation = Literal[".", ",", "dmy", "mdy"] | None
# A splitter is code, so an option that held one has this value, and is loaded as the saved folds.
SAVED_FOLDS = "the saved folds"


class Part(Struct, forbid_unknown_fields=True):
    pass


class Embedding(Part):
    hashes: ndarray
    rarities: ndarray
    axes: ndarray
    slopes: ndarray | None


class NumberStyle(Part, tag_field="kind", tag="number"):
    positive: str
    negative: str
    decimal: Literal[".", ","] | None
    thousands: str | None
    grouped_from: int
    decimals_if_whole: int
    least_decimals: int
    most_decimals: int | None
    mask: str


class DateStyle(Part, tag_field="kind", tag="date"):
    pattern: str
    language: Literal["en", "es"] | None
    zone: str | None
    is_exact: bool


class DurationStyle(Part, tag_field="kind", tag="duration"):
    pattern: str
    seconds_in_unit: int


class BooleanStyle(Part, tag_field="kind", tag="boolean"):
    true: str | None
    false: str | None


Style = NumberStyle | DateStyle | DurationStyle | BooleanStyle


class Column(Part):
    name: str
    kind: str  # With `unit`, it names one of the kinds of column, and the reader refuses any other.
    levels: tuple[Level, ...]
    unit: str
    declared: bool
    missing_code: float | None
    low_value: float | None
    outliers: tuple[float, ...]
    blank_is_absent: bool
    symbol: str | None = None
    notation: Notation = None
    holds_phrases: bool = False
    bounds: tuple[tuple[str, tuple[int, ...]], ...] = ()  # Each is a cell, and its rows' numbers.
    word_value: float | None = None  # Only a column of numbers and words has it.
    length: int | None = None  # Only a vector has it.
    embedding: Embedding | None = None  # Only a text has it.
    places: tuple[float, ...] | None = None  # Only an ordinal column that gained a level has them.
    style: Style | None = None


class Target(Part):
    name: str | None
    labels: tuple[Level, ...] | None
    dtype: str
    positive: int
    missing_code: float | None
    low_value: float | None
    order: tuple[int, ...] | None
    capped: tuple[tuple[int, float], ...]  # Each is a row's number, and its target as typed.
    symbol: str | None = None
    notation: Notation = None
    style: Style | None = None


class FileFormat(Part):
    separator: str | None
    decimal: str | None
    date_order: str | None
    missing: tuple[str, ...]
    percents: tuple[str, ...]
    headerless_width: int | None


class Candidate(Part):
    n_neighbors: int
    metric: str
    scale: str | None
    weights: str
    p: float | None = None  # Without it, every candidate has the model's own.


class Limit(Part):
    columns: tuple[int, ...]
    amount: float
    unit: str


class Constraints(Part):
    same: tuple[int, ...]
    earlier: int | None
    within: tuple[Limit, ...] = ()


class Parameters(Part):
    n_neighbors: int
    metric: str
    scale: str | None
    weights: str
    column_weights: tuple[float, ...]
    p: float
    tie_tolerance: float
    aggregate: str
    class_weights: tuple[float, ...] | None
    balanced: bool
    constraints: Constraints
    idle_columns: tuple[int, ...]
    proportions: tuple[float, ...] = ()


class Decision(Part):
    cutoff: float | None
    boosts: tuple[float, ...] | None


class Terms(Part):
    numbers: ndarray
    level_columns: ndarray
    level_codes: ndarray
    curved: ndarray = field(default_factory=lambda: empty(0, int64))
    rank_ends: ndarray = field(default_factory=lambda: empty((2, 0)))
    flagged: ndarray = field(default_factory=lambda: empty(0, int64))


class Trend(Part):
    terms: Terms
    slopes: ndarray
    strength: float
    intercepts: ndarray | None = None


class Vote(Part, tag_field="kind", tag="vote"):
    trend: Trend | None
    smoothing: float
    blank_cost: float


class Calibration(Part):
    trend_weight: float
    power: float
    smoothing: float


class Kriging(Part, tag_field="kind", tag="kriging"):
    weights: ndarray
    trend: Trend
    trend_spread: float
    trend_weight: float
    rate: float
    mix: float
    noise: float
    calibration: Calibration | None = None


class Scheme(Part):
    method: Literal[
        "k_fold",
        "hold_out",
        "bootstrap",
        "leave_one_out",
        "leave_one_group_out",
        "forward",
        "given",
        "other",
    ]
    n_folds: int
    n_repeats: int
    proportion: float
    grouping: Literal["groups", "copies"] | None
    column: str | None
    splitter: str | None


class Resampling(Part):
    scheme: Scheme
    n_rows: int
    n_rows_scored: int
    n_splits: int
    is_pooled: bool


class Split(Part):
    test: ndarray
    train: ndarray | None


class Folds(Part):
    splits: tuple[Split, ...]
    leaves_one_out: bool


class HeldOut(Part):
    estimates: ndarray
    classes: ndarray | None
    truth: ndarray
    weights: ndarray | None
    rows: ndarray
    groups: ndarray | None
    variance: float | None = None


class TimeCheck(Part):
    column: str
    scoring: str
    random_score: float
    forward_score: float
    is_headline: bool


class Validation(Part):
    candidates: tuple[Candidate, ...]
    scores: dict[str, ndarray]
    chosen: int
    scoring: str
    select: str
    limited_by_brier: bool
    resampling: Resampling
    folds: Folds | None  # None if they stayed on a cluster
    held_out: HeldOut
    decided: ndarray | None  # the held-out classes under Auto, whose folds each have a cut-off
    time_check: TimeCheck | None


class Notice(Part):
    kind: str
    action: Literal["none", "left_out", "left_blank", "read_as", "merged", "renamed", "changed"]
    columns: tuple[str, ...]
    rows: tuple[int, ...]
    count: int
    cells: tuple[Any, ...]
    details: dict[str, Any]
    remedy: dict[str, Any]


class Familiar(Part):
    """The setting of a familiar situation. `rows` and `time` are None where either will do."""

    rows: bool | None
    time: bool | None
    parameters: Parameters
    decision: Decision
    learned: Vote | Kriging | None
    validation: Validation | None


class FinalTest(Part):
    scores: dict[str, float | None]  # Here and in `Peer`, None stands for an undefined score.
    n_rows: int
    scheme: Scheme | None
    n_set_aside: int
    n_training_rows: int


class Peer(Part):
    name: Literal["linear", "boosting"]
    validation: dict[str, float | None]
    fold_scores: ndarray
    test: dict[str, float | None] | None


class Model(Part):
    estimator: str
    options: dict[str, Any]  # keyed by the estimator's public parameters
    columns: tuple[Column, ...]
    named: bool
    target: Target | None
    file_format: FileFormat | None
    parameters: Parameters
    decision: Decision
    learned: Vote | Kriging | None
    validation: Validation | None
    familiar: tuple[Familiar, ...]
    notices: tuple[Notice, ...]
    test: FinalTest | None = None
    peers: tuple[Peer, ...] = ()


class Groups(Part):
    codes: ndarray
    source: Literal["given", "subject", "copies", "counts"]
    column: str | None
    copies: ndarray | None


class Ranks(Part):
    column: int
    knots: ndarray
    counts: ndarray


class Scale(Part):
    columns: tuple[int, ...]
    metric: str
    scale: str | None
    moments: ndarray  # Its rows are the count, minimum, maximum, mean and standard deviation.
    quartiles: ndarray
    with_blanks: ndarray
    mean_gaps: ndarray
    ranks: tuple[Ranks, ...]
    whitening: ndarray | None
    blank_columns: ndarray | None
    emptiness: ndarray | None


class AsTrained(Part):
    scales: tuple[Scale, ...]
    class_sizes: ndarray
    mean_weight: float
    bounds: ndarray | None
    naming_columns: tuple[int, ...]
    n_levels: tuple[int, ...]
    order_columns: tuple[str, ...]
    last_period: float | None
    tie_order: ndarray | None
    batches: tuple[tuple[int, int], ...]  # Each is the end of its row numbers, and its size.
    model_id: str = ""


class Rows(Part):
    """All the training rows of a file, or one shard of a folder."""

    values: ndarray
    row_numbers: ndarray
    n_rows_given: int
    y: ndarray
    sample_weight: ndarray | None
    groups: Groups | None
    # The labels of a pandas index are in the first of these if they are text, or else the second.
    row_names: list[str] | None
    row_ids: ndarray | None
    as_trained: AsTrained | None = None  # It is there once rows have been added or removed.


class Totals(Part):
    """What a folder records of its rows, so that it can be described without reading a shard."""

    n_rows: int
    n_rows_given: int
    blanks: ndarray
    largest: ndarray
    class_sizes: ndarray
    target_low: float
    target_high: float
    target_sum: float
    weighted: bool
