"""Open a saved model."""

import os
from typing import Any

from hingeline.estimators.saving import restored
from hingeline.io import modelfile


def load(path: str | os.PathLike[str]) -> Any:
    """The model in a file that `save` or `hingeline train` wrote. Nothing in the file is run as code.

    A model that was trained on a table comes back as a `TableSVM`, and any other as its estimator.
    """
    document = modelfile.read(path)
    estimator = restored(document["estimator"])
    if "table" not in document:
        return estimator
    from hingeline.estimators.table_svm import Encoder, TableSVM  # only tables need Arrow

    table = document["table"]
    return TableSVM.of(estimator, Encoder.restored(table["encoder"]), table["target"], table["options"])
