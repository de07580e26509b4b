import pytest

from hingeline import LinearSVM
from hingeline.training import Tuning
from tests.tuned import ITERATIVE


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    """Small rows would be fetched once and solved here, which tries little of a backend."""
    monkeypatch.setattr(LinearSVM, "tuning", Tuning(**ITERATIVE))
