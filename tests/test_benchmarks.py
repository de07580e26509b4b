"""The parts of the race that decide what it reports. The peers themselves are not needed."""

import os
import signal

import numpy as np
import pytest

from benchmarks.datasets import load, load_split
from benchmarks.objective import objective
from benchmarks.race import ladder, publish, results, tables
from benchmarks.race.cells import GROUPS, cells


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 5 + 2.5),
        ({"loss": "squared_hinge", "C": 2}, 26 + 2.5),
        ({"multi_class": "crammer_singer", "penalty": "l1"}, 3 + 3),
        ({"multi_class": "ovr", "penalty": "elasticnet", "l1_ratio": 0.2}, 6 + 0.6 + 2),
        ({"delta": 2, "sample_weight": np.array([3.0])}, 21 + 2.5),
        ({"max_norm": 1}, 4 + 1),
        ({"C": np.inf}, np.inf),
    ],
)
def test_the_objective_of_scores_0_1_2(options, expected):
    X, coef = np.array([[1.0], [0], [0]]), np.array([[0.0], [1], [2]])
    weights = options.get("sample_weight", 1) * np.array([1.0, 0, 0])  # the other rows only name the classes
    assert objective(X, [0, 1, 2], coef, **options | {"sample_weight": weights}) == pytest.approx(expected)


@pytest.mark.parametrize("scale", [0.1, 1, 7])
def test_a_separator_is_judged_at_its_best_scale(scale):
    assert objective(np.array([[0.0], [2]]), [0, 1], [scale], -scale, C=np.inf) == pytest.approx(0.5)


def test_preparation_is_learnt_on_the_training_part():
    (X, y), (X_test, _) = load_split(None, "iris", "standardised class:2")
    raw, raw_test = (part.X for part in load_split(None, "iris"))
    np.testing.assert_allclose(X_test, (raw_test - raw.mean(axis=0)) / raw.std(axis=0))
    assert (X.shape, y.sum()) == ((120, 4), 40)
    assert np.bincount(load(None, "iris", "class:2 rare:20 times:3").y).tolist() == [240, 12]


def test_no_two_cells_share_a_name(tmp_path):
    assert len(cells("main", tmp_path)) == 30
    assert all(len(cells(name, tmp_path)) == len(list(group())) for name, group in GROUPS.items())


@pytest.mark.parametrize("power", [0.5, 1, 2, 3])
@pytest.mark.parametrize("needed", [2.0, 0.05, 2e-3, 4e-7])
def test_the_ladder_ends_on_the_loosest_rung_that_reaches_the_goal(power, needed):
    tried = []

    def run(tolerance):
        tried.append(tolerance)
        return ladder.Run(tolerance, 1e-3, ladder.GOAL * (tolerance / needed) ** power)

    ladder.search(run, 0.1, cap=1)
    assert needed / ladder.RUNG < tried[-1] <= needed


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_peer_that_hangs_or_dies_is_reported():
    assert ladder.climb(lambda _: signal.pause(), lambda _: 1e-3, 1.0, cap=0.01) == ([], "capped")
    runs, ending = ladder.climb(lambda tolerance: tolerance < 1 and os._exit(1), lambda _: 1e-3, 1.0, cap=600)
    assert ([run.tolerance for run in runs], ending) == ([1.0], "crashed")


def result(data, peer_seconds, converged=True):
    peer = {
        "name": "P",
        "seconds": peer_seconds,
        "cap": 60.0,
        "closest": 0.02,
        "ending": "capped",
    }
    ours = {
        "seconds": 1.0,
        "gap": 0.1,
        "converged": converged,
        "read_seconds": 1,
        "input_bytes": 0,
        "peak_bytes": 0,
    }
    return {"data": data, "problem": "hinge", "peers": [peer], **ours}


def test_lost_capped_and_unconverged_cells_are_published_as_such(tmp_path, monkeypatch):
    every = [result("lost", 0.5), result("capped", None), result("unconverged", 9.0, converged=False)]
    assert tables.mean_lead(every).ratio == pytest.approx((0.5 * 50) ** 0.5)
    monkeypatch.setattr(results, "PACKAGES", ["numpy"])
    results.write(tmp_path / "race.json", {"groups": {"main": {"cells": dict(enumerate(every)), "cap": 60}}})
    (tmp_path / "benchmarks.md").write_text(
        "<!-- machine --><!-- /machine -->kept<!-- main -->old<!-- /main -->"
    )
    monkeypatch.setattr("sys.argv", ["", "--results", str(tmp_path / "race.json"), "--docs", str(tmp_path)])
    publish.main()
    page = (tmp_path / "benchmarks.md").read_text()
    assert all(
        text in page for text in ("kept", "wins 1", "**0.50x**", "**> 60x**", "2% off", "stopped at gap")
    )
    assert "old" not in page
    assert "9.0x" not in page
    assert (tmp_path / "race.png").read_bytes().startswith(b"\x89PNG")
