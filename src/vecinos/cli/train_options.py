"""The options of `train`, in groups, and what they mean to an estimator."""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import vecinos
from vecinos.cli.options import number, option, split_list, split_pair, whole_numbers
from vecinos.errors import VecinosError
from vecinos.phrase import N_

if TYPE_CHECKING:
    from vecinos import workflows

_columns = partial(option, panel="Columns", metavar="A,B")
_model = partial(option, panel="Model (list several k, metrics, p, scales or weights to try each)")
_validation = partial(option, panel="Validation (how each candidate is scored)")
Names = list[str] | None


@dataclass(frozen=True)
class ColumnTypeOptions:
    """The options that choose and type columns, which `check` and `impute` also take."""

    features: Annotated[Names, _columns(help="Use only these columns.")] = None
    drop: Annotated[Names, _columns(help="Leave these columns out.")] = None
    numeric: Annotated[Names, _columns(help="Treat as numbers.")] = None
    nominal: Annotated[Names, _columns(help="Treat as unordered categories.")] = None
    binary: Annotated[Names, _columns(help="Treat as present or absent.")] = None
    text: Annotated[Names, _columns(help="Treat as free text, and compare the words.")] = None
    vector: Annotated[Names, _columns(help="Treat as lists of numbers, such as [0.5, 2].")] = None
    identifier: Annotated[
        Names, _columns(help="Treat as names of the rows, outside the distance.")
    ] = None
    ordinal: Annotated[
        Names, _columns(metavar="A=low,high", help="Treat as ordered levels, lowest first.")
    ] = None
    column_weight: Annotated[
        Names, _columns(metavar="A=2", help="Make a column count more, or less, in the distance.")
    ] = None

    def chosen(self) -> "workflows.Columns":
        kinds = ("numeric", "nominal", "binary", "text", "vector", "identifier")
        types: list[tuple[str, Any]] = [
            (n, kind) for kind in kinds for n in getattr(self, kind) or ()
        ]
        for text in self.ordinal or ():
            name, equals, levels = text.partition("=")  # A level, such as >=10, may hold = too.
            if not equals:
                raise VecinosError(
                    "--ordinal takes the form size=low,mid,high; got {text!r}", text=text
                )
            types.append((name.strip(), split_list(levels)))
        pairs = (split_pair("--column-weight", text, "age=2") for text in self.column_weight or ())
        weights = {name: number("--column-weight", weight) for name, weight in pairs}
        return vecinos.workflows.Columns(self.features or (), self.drop or (), types, weights)


@dataclass(frozen=True)
class ColumnOptions(ColumnTypeOptions):
    same: Annotated[Names, _columns(help="A row's neighbours must match it in these columns.")] = (
        None
    )
    earlier: Annotated[
        str | None,
        _columns(metavar="COLUMN", help="A row's neighbours must be earlier in this column."),
    ] = None
    within: Annotated[
        Names,
        _columns(
            metavar="A=20%",
            help="A row's neighbours must be this near in a column: sqft=20%, beds=1, sold=365d "
            "or location=2km.",
        ),
    ] = None
    location: Annotated[
        str | None,
        _columns(metavar="LAT,LON", help="The columns of a place, if their names do not say."),
    ] = None

    def columns(
        self, sample_weight: str | None = None, group: str | None = None, time: str | None = None
    ) -> "workflows.Columns":
        within: dict[str, str] = {}
        for text in self.within or ():
            # A comma separates two limits, unless it is the decimal mark of one.
            for one in re.split(r"(?<!\d),|,(?!\d)", text) if text.count("=") > 1 else [text]:
                name, limit = split_pair("--within", one, "sqft=20%")
                if within.setdefault(name, limit) != limit:
                    raise VecinosError("--within limits {name!r} twice", name=name)
        return replace(
            self.chosen(),
            sample_weight=sample_weight,
            group=group,
            time=time,
            same=self.same or (),
            earlier=self.earlier,
            location=self.location or (),
            within=within,
        )


def check_power(p: float | None, metric: str | None) -> None:
    if p is not None and "minkowski" not in (metric or "").lower():
        raise VecinosError("--p is the power of --metric minkowski; add that option")


@dataclass(frozen=True)
class ModelOptions:
    k: Annotated[
        str | None,
        _model(
            "-k",
            "--k",
            metavar="1-10,15",
            help="How many neighbours vote. Default: try 1-10, 15, 20, 30, 50, 75 and 100, and "
            "more if 100 wins. --auto takes one value.",
        ),
    ] = None
    metric: Annotated[
        str | None,
        _model(
            metavar="NAME",
            help="The distance; vecinos info lists them. Default: euclidean for numbers, and "
            "gower for mixed columns.",
        ),
    ] = None
    p: Annotated[
        str | None, _model("--p", metavar="1,2,3", help="The power of the minkowski distance.")
    ] = None
    scale: Annotated[
        str | None,
        _model(
            metavar="NAME",
            help="How numbers are scaled: auto, standard, range, robust, rank, bins, blend or "
            "none. Default: auto, which standardises.",
        ),
    ] = None
    weights: Annotated[
        str | None,
        _model(
            metavar="NAME",
            help="How a vote depends on distance: uniform, distance, triangular, quadratic, "
            "epanechnikov, biweight, triweight, cos, gaussian, rank or optimal. Default: uniform.",
        ),
    ] = None
    aggregate: Annotated[
        str | None,
        _model(
            metavar="NAME", help="Predict the neighbours' mean, or their median. Default: mean."
        ),
    ] = None
    positive: Annotated[
        str | None,
        _model(
            metavar="LABEL",
            help="The class that sensitivity refers to. Default: the one that means yes, or else "
            "the rarer.",
        ),
    ] = None
    class_weight: Annotated[
        str | None,
        _model(
            metavar="a=2,b=1",
            help="Multiply each class's votes. Give balanced to make the classes equal.",
        ),
    ] = None
    threshold: Annotated[
        str | None,
        _model(
            metavar="CUT",
            help="The cut-off for the positive class: a probability, a score to tune it for "
            "(such as f1), or none for the majority. Default: auto, which moves it for a rare "
            "class.",
        ),
    ] = None
    tie_tolerance: Annotated[
        float | None,
        _model(
            metavar="SHARE",
            help="Rows within this share of the k-th squared distance vote too. Default: 1e-4.",
        ),
    ] = None

    def options(self) -> dict[str, Any]:
        """Return the estimator's parameters, for only the options that the user gave."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        for name in {"metric", "scale", "weights"} & given.keys():
            choices = split_list(given[name].lower())
            given[name] = choices[0] if len(choices) == 1 else choices
        if "k" in given:
            given["n_neighbors"] = whole_numbers("-k", given.pop("k"))
        if self.p is not None:
            powers = [number("--p", text) for text in split_list(self.p) or [self.p]]
            given = {"metric": "minkowski"} | given | {"p": powers if powers[1:] else powers[0]}
            check_power(powers[0], self.metric or "minkowski")
        if self.class_weight not in (None, "balanced"):
            pairs = (
                split_pair("--class-weight", t, N_("balanced, or yes=3"))
                for t in split_list(self.class_weight)
            )
            given["class_weight"] = {label: number("--class-weight", w) for label, w in pairs}
        if self.threshold and not self.threshold[0].isalpha():
            given["threshold"] = number("--threshold", self.threshold)
        elif self.threshold == "none":
            given["threshold"] = None
        return given


@dataclass(frozen=True)
class ValidationOptions:
    test: Annotated[
        str | None,
        _validation(
            metavar="SHARE|FILE",
            help="Test rows, which choose nothing and are scored once at the end: a share to set "
            "aside, such as 0.2, or another file. The model does not hold them.",
        ),
    ] = None
    compare: Annotated[
        bool,
        _validation(
            "--compare",
            help="Also score a linear model and gradient boosting on the same folds and test rows.",
        ),
    ] = False
    folds: Annotated[
        int | None,
        _validation(
            metavar="N", help="Cross-validate on N folds. Default: 10; with --auto, 5 or 10."
        ),
    ] = None
    repeats: Annotated[
        int | None,
        _validation(
            metavar="N", help="Draw the folds N times. Default: 5, or 1 with --auto or --holdout."
        ),
    ] = None
    folds_file: Annotated[
        str | None,
        _validation(
            metavar="FILE",
            help="Use your own folds: a table of each row's fold, with a column for each repeat.",
        ),
    ] = None
    holdout: Annotated[
        float | None,
        _validation(metavar="SHARE", help="Hold out one share of the rows, such as 0.2."),
    ] = None
    bootstrap: Annotated[
        int | None, _validation(metavar="N", help="Score on N bootstrap resamples.")
    ] = None
    loo: Annotated[
        bool, _validation("--loo", "--leave-one-out", help="Hold out each row in turn.")
    ] = False
    group: Annotated[
        str | None,
        _validation(
            metavar="COLUMN",
            help="Hold out together the rows that share a value, such as a patient's.",
        ),
    ] = None
    time: Annotated[
        str | None,
        _validation(metavar="COLUMN", help="Predict later rows from earlier ones, by this column."),
    ] = None
    scoring: Annotated[
        str | None,
        _validation(
            metavar="NAME",
            help="The score that chooses; vecinos info lists them. Default: rmse for numbers; for "
            "classes, roc_auc among the candidates with a good Brier score.",
        ),
    ] = None
    select: Annotated[
        str | None,
        _validation(
            metavar="RULE",
            help="best, or one_se for the largest k within one standard error of the best. "
            "Default: best.",
        ),
    ] = None
    seed: Annotated[
        int | None,
        _validation(metavar="N", help="The seed of the random folds and test rows. Default: 0."),
    ] = None

    def test_rows(self) -> float | str | None:
        """Return a share, such as 0.2, 0,2 or 20%, or else the name of a file."""
        found = re.fullmatch(r"(-?\d*[.,]?\d+) ?(%?)", self.test or "")
        if not found:
            return self.test
        return float(found[1].replace(",", ".")) / (100 if found[2] else 1)

    def options(self, auto: bool) -> dict[str, Any]:
        given = {"scoring": self.scoring, "select": self.select, "random_state": self.seed}
        return {name: v for name, v in (given | self._scheme(auto)).items() if v is not None}

    def _scheme(self, auto: bool) -> dict[str, Any]:
        from vecinos.model_selection.schemes import REPEATS

        schemes = ["folds", "folds_file", "holdout", "bootstrap", "loo"]
        given = [
            name for name, value in vars(self).items() if value is not None and value is not False
        ]
        clashes = [schemes, ["repeats", "folds_file", "bootstrap", "loo"], ["group", "folds_file"]]
        clashes += [["time", name] for name in ("repeats", "folds_file", "bootstrap", "loo")]
        for names in clashes:
            flags = ["--" + name.replace("_", "-") for name in names if name in given]
            if len(flags) > 1:
                raise VecinosError(
                    "{first} and {second} cannot be used together; choose one",
                    first=flags[0],
                    second=flags[1],
                )
        if self.folds_file is not None:
            return {}
        if self.holdout is not None:
            return {"cv": self.holdout, "n_repeats": self.repeats}
        if self.bootstrap is not None:
            if self.bootstrap < 1:
                raise VecinosError(
                    "--bootstrap must be 1 resample or more; got {bootstrap}",
                    bootstrap=self.bootstrap,
                )
            return {"cv": "bootstrap", "n_repeats": self.bootstrap}
        if self.loo:
            return {"cv": "loo"}
        # Each of Auto's folds learns everything again, so they are drawn once.
        is_repeated = self.folds is not None and not auto and self.time is None
        repeats = REPEATS if self.repeats is None and is_repeated else self.repeats
        return {"cv": self.folds, "n_repeats": repeats}
