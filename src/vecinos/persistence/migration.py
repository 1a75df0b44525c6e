"""Bringing a model of an older format up to date. No other package knows of older formats.

What only an older model needs is imported late, so that `vecinos predict` starts without it.
"""

from dataclasses import replace

from vecinos.model.fitted import FittedKNN
from vecinos.model.parameters import report_scaling
from vecinos.notices import Notice, listening
from vecinos.persistence.document import FORMAT_VERSION, Document


def upgraded(document: Document) -> Document:
    """Return the document in the current format. Its arrays must be loaded, but for its shards'.

    Its "format_version" stays that of the file, for `with_derived_notices`.
    """
    if document["format_version"] < FORMAT_VERSION:
        from vecinos.persistence import format_1, format_2

        upgrades = format_1.upgraded, format_2.upgraded
        for upgrade in upgrades[document["format_version"] - 1 :]:
            document = document | upgrade(document)
    return document


def with_derived_notices(model: FittedKNN, document: Document) -> FittedKNN:
    """Formats 1 and 2 saved no notices, so derive those about the table, which need no search."""
    if document["format_version"] > 2:
        return model
    from vecinos.data.training import notices as table_notices
    from vecinos.data.training.cleaning import leaks_in

    schema, columns = model.schema, model.schema.columns
    if document["format_version"] == 1:  # It did not save which columns the user had declared.
        columns = tuple(replace(column, declared=False) for column in columns)
    found: list[Notice] = []
    with listening(found.append):
        table_notices.report_columns(columns)
        if target := schema.target:
            if target.missing_code is not None:
                table_notices.report_target_code(target.name, target.missing_code)
            table_notices.report_leaks(leaks_in(model.data), schema)
        if model.data.is_local and (groups := model.dataset.groups):
            folds = model.cv_result.folds if model.cv_result else None
            is_split = folds and folds.scheme.method == "given" and folds.splits_any(groups.codes)
            table_notices.report_groups(groups, kept_together=not is_split)
        report_scaling(model.options.scale, model.parameters, schema, model.data)
    return replace(model, notices=tuple(found))
