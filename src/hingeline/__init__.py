"""Exact, certified and fast linear support vector machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hingeline.errors import NotSeparableError as NotSeparableError
    from hingeline.estimators.linear_svm import LinearSVM as LinearSVM
    from hingeline.estimators.linear_svm_cv import LinearSVMCV as LinearSVMCV
    from hingeline.estimators.loading import load as load
    from hingeline.estimators.minibatch_svm import MiniBatchSVM as MiniBatchSVM
    from hingeline.estimators.multilabel_svm import MultiLabelSVM as MultiLabelSVM
    from hingeline.estimators.table_svm import TableSVM as TableSVM

__version__ = "0.1.0"

# Names load on first use, so that the command answers --help without importing scikit-learn.
_HOMES = {
    "LinearSVM": "hingeline.estimators.linear_svm",
    "LinearSVMCV": "hingeline.estimators.linear_svm_cv",
    "MiniBatchSVM": "hingeline.estimators.minibatch_svm",
    "MultiLabelSVM": "hingeline.estimators.multilabel_svm",
    "NotSeparableError": "hingeline.errors",
    "TableSVM": "hingeline.estimators.table_svm",
    "load": "hingeline.estimators.loading",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hingeline' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
