import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hingeline.losses import elastic_net, hinge_loss, hinge_loss_grad, l1, l2

FORMS = ["weston_watkins", "crammer_singer", "ovr", "two_classes"]
every_form = pytest.mark.parametrize("form", FORMS)
both_losses = pytest.mark.parametrize("squared", [False, True])
both_functions = pytest.mark.parametrize("function", [hinge_loss, hinge_loss_grad])


def draw(form, squared=False, rows=7, classes=4, seed=0):
    rng = np.random.default_rng(seed)
    binary = form == "two_classes"
    scores = rng.normal(size=rows if binary else (rows, classes))
    options = {"delta": 0.7, "squared": squared, "sample_weight": rng.uniform(0, 2, rows)}
    if not binary:
        options["multi_class"] = form
    return scores, rng.integers(2 if binary else classes, size=rows), options


def row_loss(s, y, form, squared, delta):
    def h(z):
        return max(0, z) ** (2 if squared else 1)

    if form == "two_classes":
        return h(delta - (2 * y - 1) * s)
    others = np.delete(s, y)
    if form == "ovr":
        return h(delta - s[y]) + sum(h(delta + other) for other in others)
    return (sum if form == "weston_watkins" else max)(h(delta + other - s[y]) for other in others)


def test_worked_examples():
    assert hinge_loss([[0, 1, 2]], [0]) == 5
    assert hinge_loss([[0, 1, 2]], [0], squared=True) == 13
    assert hinge_loss([[0, 1, 2]], [0], multi_class="crammer_singer") == 3
    scores = [[3.2, 5.1, -1.7], [1.3, 4.9, 2.0], [2.2, 2.5, -3.1]]
    assert_allclose(hinge_loss(scores, [0, 1, 2], reduction="none"), [2.9, 0, 12.9])
    assert hinge_loss(np.zeros((3, 10)), [0, 4, 9], delta=0.5) == 9 * 0.5


def test_penalties():
    W = [[1, -2], [0, 3]]
    assert (l2(W), l1(W), elastic_net(W, 0.5)) == (14, 6, 13)
    assert l2(np.array([200], np.uint8)) == 40000


@every_form
@both_losses
def test_values_follow_the_definition(form, squared):
    scores, y, options = draw(form, squared)
    weights = options["sample_weight"]
    expected = weights * [row_loss(s, k, form, squared, 0.7) for s, k in zip(scores, y, strict=True)]
    assert_allclose(hinge_loss(scores, y, reduction="none", **options), expected)
    assert_allclose(hinge_loss(scores, y, reduction="sum", **options), expected.sum())
    assert_allclose(hinge_loss(scores, y, **options), expected.sum() / weights.sum())


@every_form
@both_losses
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_gradient_equals_finite_differences(form, squared, reduction):
    scores, y, options = draw(form, squared, seed=1)
    expected = np.empty_like(scores)
    for index in np.ndindex(scores.shape):
        nudge = np.zeros_like(scores)
        nudge[index] = 1e-6
        up, down = (hinge_loss(scores + d, y, reduction=reduction, **options).sum() for d in (nudge, -nudge))
        expected[index] = (up - down) / 2e-6
    assert_allclose(hinge_loss_grad(scores, y, reduction=reduction, **options), expected, atol=1e-7)


@both_functions
@pytest.mark.parametrize(("rows", "classes"), [(25_000, 3), (700, 100)])
def test_many_rows_give_what_their_parts_give(function, rows, classes):
    scores, y, _ = draw("weston_watkins", rows=rows, classes=classes)
    parts = [function(scores[i : i + 250], y[i : i + 250], reduction="none") for i in range(0, rows, 250)]
    assert_allclose(function(scores, y, reduction="none"), np.concatenate(parts))


@every_form
@both_losses
@both_functions
def test_a_nan_score_is_never_dropped(form, squared, function):
    scores, y, options = draw(form, squared)
    for column in range(1 if scores.ndim == 1 else scores.shape[1]):
        spoilt = scores.copy()
        spoilt.reshape(len(y), -1)[2, column] = np.nan
        result = function(spoilt, y, reduction="none", **options).reshape(len(y), -1)
        assert_array_equal(np.isnan(result).any(axis=1), np.arange(len(y)) == 2)


def test_extreme_scores():
    assert hinge_loss([[0, -np.inf, 0.5]], [0]) == 1.5  # a masked class
    assert hinge_loss([[1e20, 1e20]], [0]) == 1


@both_functions
def test_types_are_kept_and_inputs_untouched(function):
    scores, y, options = draw("ovr")
    scores = scores.astype(np.float32)
    scores.flags.writeable = False
    assert function(scores, y, **options).dtype == np.float32
    assert_array_equal(function(scores, y.astype(np.uint8)), function(scores, y.astype(float)))
    assert_array_equal(function([0.3, 0.2], [True, False]), function([0.3, 0.2], [1, 0]))


@both_functions
@pytest.mark.parametrize(
    ("scores", "y", "options", "message"),
    [
        ([[0, 1, 2]], [3], {}, "from 0 to 2, not 3"),
        ([[0, 1, 2]], [-1], {}, "from 0 to 2, not -1"),
        ([[0, 1, 2]], [0.5], {}, "not 0.5"),
        ([[0, 1, 2]], [np.nan], {}, "not nan"),
        ([[0, 1, 2]], ["a"], {}, "class indices"),
        ([0.5, 1], [-1, 1], {}, "from 0 to 1, not -1"),
        ([0, 1, 2], 0, {}, "one per row"),
        ([[0], [1]], [0, 0], {}, "one-dimensional"),
        ([["a", "b"]], [0], {}, "real numbers"),
        (np.empty((0, 3)), [], {}, "at least one row"),
        ([1.0], [1], {"sample_weight": [0]}, "positive weight"),
        ([1.0], [1], {"sample_weight": [-1]}, "not negative"),
        ([1.0], [1], {"sample_weight": [1, 1]}, "one per row"),
        ([1.0], [1], {"delta": -1}, "delta"),
        ([1.0], [1], {"multi_class": "ww"}, "multi_class"),
        ([1.0], [1], {"reduction": None}, "reduction"),
    ],
)
def test_bad_input_is_named(function, scores, y, options, message):
    with pytest.raises(ValueError, match=message):
        function(scores, y, **options)


@both_losses
def test_equals_pytorch_multi_margin_loss(squared):
    torch = pytest.importorskip("torch")
    values, y, _ = draw("weston_watkins", rows=50)
    ours, theirs = (torch.tensor(values, requires_grad=True) for _ in range(2))
    loss = hinge_loss(ours, torch.tensor(y), delta=0.7, squared=squared)
    reference = 4 * torch.nn.MultiMarginLoss(p=2 if squared else 1, margin=0.7)(theirs, torch.tensor(y))
    loss.backward()
    reference.backward()
    assert_allclose(loss.item(), reference.item())
    assert_allclose(ours.grad, theirs.grad, atol=1e-15)


def with_kinks(form, squared):
    """Whole-number scores, so that many terms tie or lie exactly on the margin."""
    scores, y, options = draw(form, squared, rows=40)
    return np.round(scores).astype(np.float32), y, options | {"delta": 1.0}


@every_form
@both_losses
def test_pytorch_autograd_finds_the_same_gradient(form, squared):
    torch = pytest.importorskip("torch")
    values, y, options = with_kinks(form, squared)
    scores = torch.tensor(values, requires_grad=True)
    loss = hinge_loss(scores, y, **options)
    loss.backward()
    assert loss.dtype == torch.float32
    assert_allclose(loss.item(), hinge_loss(values, y, **options), rtol=1e-5)
    assert_allclose(scores.grad, hinge_loss_grad(values, y, **options), atol=1e-6)
    assert_allclose(hinge_loss_grad(scores.detach(), y, **options), scores.grad, atol=1e-6)


def test_pytorch_penalties_and_labels():
    torch = pytest.importorskip("torch")
    W = torch.tensor([1.0, -2.0, 0.0], requires_grad=True)
    elastic_net(W, 0.5).backward()
    assert W.grad.tolist() == [2, -3, 0]
    with pytest.raises(ValueError, match="not -1"):
        hinge_loss(torch.zeros(1, 3), torch.tensor([-1]))


@every_form
def test_jax_compiles_and_differentiates(form):
    jax = pytest.importorskip("jax")
    values, y, options = with_kinks(form, False)
    compiled = jax.jit(jax.value_and_grad(lambda scores, y: hinge_loss(scores, y, **options)))
    loss, gradient = compiled(values, y)
    assert_allclose(loss, hinge_loss(values, y, **options), rtol=1e-5)
    assert_allclose(gradient, hinge_loss_grad(values, y, **options), atol=1e-6)
    assert np.isnan(compiled(values, y - 1)[0])
    assert np.isnan(compiled(values * np.nan, y)[0])
    with pytest.raises(ValueError, match="not -1"):
        hinge_loss(jax.numpy.asarray(values), y - 1)
