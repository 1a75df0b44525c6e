"""A short name for a model, by which a workbook of comparables says what it was made for."""

import hashlib

import numpy as np

from vecinos.model.fitted import FittedKNN, once


@once
def model_id(model: FittedKNN) -> str:
    """Return a digest of the rows that a model was trained on, and of its settings.

    Saving and loading keep it, and so do adding and removing rows.
    """
    dataset, parameters = model.dataset, model.parameters
    if dataset.as_trained and dataset.as_trained.model_id:
        return dataset.as_trained.model_id
    words = [model.options.estimator, parameters.metric, parameters.scale, parameters.weights]
    words += [parameters.aggregate, parameters.constraints.described(model.schema)]
    digest = hashlib.sha256("\n".join(map(str, [*words, *model.schema.names])).encode())
    numbers = np.array([parameters.n_neighbors, parameters.p, *parameters.column_weights])
    columns = map(dataset.column, parameters.input_columns)
    for values in numbers, dataset.row_numbers, dataset.y, *columns:
        # Blanks do not all have the same bits.
        digest.update(np.nan_to_num(values.astype("<f8"), nan=np.inf).tobytes())
    return f"m{digest.hexdigest()[:10]}"  # The letter keeps a spreadsheet from seeing a number.
