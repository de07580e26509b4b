from benchmarks import ablation
from benchmarks.datasets import load


def test_a_device_is_tried_only_where_it_can_take_part():
    data = load(None, "breast_cancer")
    newton, converged = ablation.consulted(data, {"loss": "squared_hinge", "solver": "newton"}, 600)
    assert converged
    assert {"finite_newton", "cholesky"} <= newton
    assert not {"shrinking", "panels", "woodbury", "feature_subset"} & newton


def test_the_summary_tells_a_rescue_from_a_gain():
    trials = [ablation.Trial(1 / 3, "a", "converged"), ablation.Trial(3.0, "b", "precision")]
    assert ablation.summary("x", trials) == ["x", 2, 1, "0.33", "1.00", "fails (precision)", "b"]
