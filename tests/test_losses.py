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


def test_one_row_one_column_and_signed_labels():
    assert hinge_loss([13, -7, 11], 0, delta=10) == 8
    assert hinge_loss([13, -7, 11], 0, delta=10, sample_weight=2, reduction="none").tolist() == 16
    assert hinge_loss_grad([13, -7, 11], 0, delta=10).tolist() == [-1, 0, 1]
    assert hinge_loss(0.25, -1) == 1.25
    for y in ([0, 1], [-1, 1], [[-1.0], [1.0]]):
        assert hinge_loss([0.5, 0.25], y, reduction="none").tolist() == [1.5, 0.75]
        assert hinge_loss_grad([[0.5], [0.25]], y, reduction="sum").tolist() == [[1], [-1]]


@pytest.mark.parametrize("library", ["numpy", "torch", "jax.numpy"])
def test_half_precision_is_summed_in_float32(library):
    xp = pytest.importorskip(library)
    scores, y = xp.full((4, 1000), 300.0, dtype=xp.float16), xp.arange(4)
    assert float(hinge_loss(scores, y, delta=100)) == 99_900
    assert float(hinge_loss(scores, y, delta=300, squared=True)) == pytest.approx(999 * 300**2)
    assert (float(l1(scores)), float(l2(scores))) == pytest.approx((1.2e6, 3.6e8))
    gradient = hinge_loss_grad(scores, y, delta=100, squared=True)
    assert (gradient.dtype, float(gradient[0, 0])) == (xp.float16, pytest.approx(-49_950, rel=1e-3))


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
        ([0.5, 1, 2], [-1, 0, 1], {}, "or -1 and 1, not -1"),
        ([[0.5, 1]], [-1], {}, "from 0 to 1, not -1"),
        ([[0, 1], [1, 2]], 0, {}, "one per row"),
        ([[[0]]], [0], {}, "scores must have shape"),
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


def test_l1_has_no_gradient_at_zero_in_jax():
    jax = pytest.importorskip("jax")
    assert jax.grad(l1)(jax.numpy.array([2.0, 0.0, -3.0])).tolist() == [1, 0, -1]


@every_form
def test_vmap_gives_each_row_its_own_gradient(form):
    torch, jax = pytest.importorskip("torch"), pytest.importorskip("jax")
    values, y, options = with_kinks(form, False)
    weights = options.pop("sample_weight").astype(np.float32)
    expected = hinge_loss_grad(values, y, sample_weight=weights, reduction="none", **options)

    def loss(scores, y, weight):
        return hinge_loss(scores, y, sample_weight=weight, reduction="sum", **options)

    for library, array in (torch.func, torch.tensor), (jax, jax.numpy.asarray):
        assert_allclose(library.vmap(library.grad(loss))(*map(array, (values, y, weights))), expected, 1e-6)
        assert np.isnan(np.asarray(library.vmap(loss)(*map(array, (values, y + 9, weights))))).all()


@every_form
@pytest.mark.filterwarnings("error::UserWarning")
def test_pytorch_compiles_one_graph(form):
    torch = pytest.importorskip("torch")
    values, y, options = with_kinks(form, False)
    weights = options.pop("sample_weight")

    def objective(scores, y, weights):
        return hinge_loss(scores, y, sample_weight=weights, **options) + elastic_net(scores, 0.5)

    torch.compiler.reset()
    compiled = torch.compile(objective, fullgraph=True, backend="eager")
    scores = torch.tensor(values, requires_grad=True)
    loss = compiled(scores, torch.tensor(y), torch.tensor(weights))
    assert_allclose(loss.item(), objective(values, y, weights), rtol=1e-5)
    assert compiled(scores, torch.tensor(y + 9), torch.tensor(weights)).isnan()
    assert compiled(scores, torch.tensor(y), torch.tensor(-weights)).isnan()


@every_form
@both_functions
def test_no_value_is_read_from_a_device(form, function, monkeypatch):
    torch = pytest.importorskip("torch")
    values, y, options = draw(form)
    options["sample_weight"] = torch.tensor(options["sample_weight"], device="meta")
    for reading in ("__bool__", "__float__", "__int__", "item"):
        monkeypatch.setattr(torch.Tensor, reading, lambda _: pytest.fail("This waits for the device."))
    assert function(torch.tensor(values, device="meta"), torch.tensor(y, device="meta"), **options).is_meta
