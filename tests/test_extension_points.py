"""What docs/architecture.md promises to someone who adds a penalty or a backend."""

from contextlib import contextmanager

import numpy as np
import pytest
from sklearn.datasets import load_iris

from hingeline import LinearSVM, MiniBatchSVM
from hingeline.backends.cpu.arrays import Arrays
from hingeline.estimators.certified import objective_of, settings_of
from hingeline.problem.penalty import PENALTIES, Penalty
from hingeline.training import fit
from tests.files import PENGUINS, refusal

X, Y = load_iris(return_X_y=True)


def test_a_penalty_with_a_further_term_goes_to_newton_alone(monkeypatch):
    usual = LinearSVM().fit(X, Y)
    monkeypatch.setattr(Penalty, "standard", False)
    model = LinearSVM().fit(X, Y)
    assert (usual.report_.solver, model.report_.solver) == ("interior", "newton")
    assert model.objective_ == pytest.approx(usual.objective_, rel=1e-4)
    with pytest.raises(ValueError, match="no step for penalty"):
        MiniBatchSVM().fit(X, Y)


def test_the_command_takes_its_penalties_from_the_problem(monkeypatch, tmp_path):
    monkeypatch.setitem(PENALTIES, "mine", PENALTIES["l2"])
    message = refusal("train", PENGUINS, "--penalty", "l3", "-o", tmp_path / "model")
    assert "l2, l1, elasticnet, mine" in message


def test_an_estimator_adopts_the_solution_from_any_backend():
    class Elsewhere:
        @contextmanager
        def open(self, *arguments):
            rows = Arrays(X, Y.astype(np.int32), np.ones(len(Y)), np.arange(3))
            with rows.open(*arguments) as problem:
                yield problem

    model = LinearSVM(0.1)
    model.adopt(fit(objective_of(model), Elsewhere(), settings_of(model)))
    assert np.array_equal(model.predict(X), LinearSVM(0.1).fit(X, Y).predict(X))
