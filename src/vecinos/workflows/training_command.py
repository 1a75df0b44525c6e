"""The command that trains a model like a saved one."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from vecinos.errors import as_command, flag_of, on_command_line
from vecinos.model.fitted import FittedKNN
from vecinos.model.options import Options

# These have no flag of their own name, or do not change the model.
_APART = ("column_types", "adjust", "cv", "outer_cv", "n_repeats", "random_state", "n_jobs")


def training_command(
    model: FittedKNN, output: str, in_the_file: Sequence[str], sample_weight: str | None
) -> str | None:
    """Return the command, or None if no command can train this model, or the user runs none.

    `in_the_file` are the columns of a file like the user's table, if one is at hand. A word in
    capitals stands for what the model does not record.
    """
    schema, options = model.schema, model.options
    if not (on_command_line.get() and schema.target):
        return None
    target = schema.y.name or "TARGET"
    task = "classification" if schema.y.has_classes else "regression"
    words = ["vecinos", "train", "TABLE", "--target", target, "--task", task]
    words += ["--auto"] * options.is_auto + ["--no-adjust"] * (not options.adjust)
    beside = {}
    if model.dataset.sample_weight is not None:
        beside["--sample-weight"] = sample_weight or "WEIGHT"
    if (groups := model.dataset.groups) and groups.are_given:
        beside["--group"] = "GROUP"
    # A column that was left out, such as a leak, must stay out.
    others = [n for n in in_the_file if n not in (*schema.names, target, *beside.values())]
    if others and len(others) < len(schema.names) and "--group" not in beside:
        words += ["--drop", ",".join(others)]
    elif schema.named and (others or not in_the_file or len(schema.names) <= 12):
        words += ["--features", ",".join(schema.names)]
    result = model.cv_result
    if result and result.resampling.forward and not result.time_check:
        beside["--time"] = result.resampling.scheme.column or "TIME"
    words += [word for pair in beside.items() for word in pair]
    return as_command([*words, *_flags(options, schema.names), "-o", output])


def _flags(options: Options, names: list[str]) -> Iterator[str]:
    def named(key: Any) -> str:
        return names[key] if isinstance(key, Integral) else str(key)

    for key, kind in (options.column_types or {}).items():
        is_listed = not isinstance(kind, str)
        yield "--ordinal" if is_listed else f"--{kind}"
        yield f"{named(key)}={_joined(kind)}" if is_listed else named(key)
    defaults = Options(options.estimator)
    for name, value in options.as_dict().items():
        if name in _APART or repr(value) == repr(getattr(defaults, name)):
            continue
        if name == "column_weights" and not isinstance(value, Mapping):
            value = dict(zip(names, value, strict=True))
        if isinstance(value, Mapping):
            pairs = [f"{k if name == 'class_weight' else named(k)}={v}" for k, v in value.items()]
            for text in [",".join(pairs)] if name == "class_weight" else pairs:
                yield from (flag_of(name), text)
        elif text := _joined(value):
            yield from (flag_of(name), text)
    cv = options.outer_cv if options.is_auto else options.cv
    if isinstance(cv, Real):
        yield from ("--folds" if isinstance(cv, Integral) else "--holdout", str(cv))
    elif cv == "loo":
        yield "--loo"
    if cv == "bootstrap":
        yield from ("--bootstrap", str(options.n_repeats or 25))
    elif options.n_repeats:
        yield from ("--repeats", str(options.n_repeats))


def _joined(value: Any) -> str:
    values = value if isinstance(value, list | tuple) else [value]
    return ",".join("none" if one is None else str(one) for one in values)
