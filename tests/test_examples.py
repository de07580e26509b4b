"""The scripts in examples/ run, and what they say is true."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from hingeline.losses import hinge_loss, l2

ROOT = Path(__file__).parent.parent


def run(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_multiclass_loss(capsys):
    found = run("multiclass_loss")
    printed = capsys.readouterr().out
    assert found["terms"].sum() == pytest.approx(hinge_loss([found["scores"]], found["y"][:1]))
    assert "the mean loss is 9.000" in printed
    assert printed.count("loss 0.000") == 4
    descended = float(printed.split("step 1000   objective")[1].split()[0])
    assert found["optimum"] < descended < 1.05 * found["optimum"]
    assert all(model.score(found["X_test"], found["y_test"]) > 0.93 for model in found["models"].values())
    assert 0 < l2(found["models"]["max norm"].coef_) <= 10 * 1.5**2 + 1e-9


def test_hard_margin(capsys):
    found = run("hard_margin")
    # The closest flowers of the two species have petals of (1.9, 0.4) and (3.0, 1.1) cm.
    assert found["hard"].margin_ == pytest.approx(np.hypot(1.1, 0.7))
    assert found["soft"].margin_ == pytest.approx(found["hard"].margin_)
    assert "not linearly separable" in capsys.readouterr().out


def test_feature_selection():
    found = run("feature_selection")
    assert 0 < found["real"] < 10
    assert found["spurious"] == 0
    assert found["tuned"].score(found["X_test"], found["y_test"]) > 0.93


def test_xor():
    found = run("xor")
    assert found["line"].score(found["X"], found["y"]) < 0.8
    assert found["curve"].score(found["X"], found["y"]) > 0.98
    found["pyplot"].close(found["figure"])


def test_pytorch_network():
    pytest.importorskip("torch")
    assert run("pytorch_network")["accuracy"] > 0.93
