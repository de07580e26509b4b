"""Every loss as a set of constraints.

The model has a line of weights for each *output*: one for two classes, else one for each class.
A constraint is a row ``i`` and an output ``k``. Its violation is ``z = delta - a . model``, with

    a = +-e_k (x) x_i             two classes and one-vs-rest; + where k is the row's class
    a = (e_y - e_k) (x) x_i       Weston-Watkins and Crammer-Singer, for k != y

and ``x_i`` ending in ``bias``. Its multiplier is ``u_i * alpha``: ``alpha`` is stored per unit of weight, so
it lies in ``[0, cap]`` for every row. Under Crammer-Singer the cap holds for the sum over a row.
``A`` has a line for each ``a``. ``At_alpha`` is ``A' (u * alpha)``, and ``alpha_sum`` is ``u . alpha``.
"""

from typing import Any, NamedTuple

import numpy as np

from hingeline.jit import inline
from hingeline.matrix.entries import Storage
from hingeline.matrix.simd import load, store
from hingeline.matrix.storage import row_axpy, row_dot


class Form(NamedTuple):
    n_outputs: int
    first_class: int  # the class of output 0
    coupled: bool  # whether constraints join two outputs; if not, each output is a problem of its own
    shared_cap: bool
    squared: bool
    C: float
    cap: float
    delta: float
    bias: float  # 1 with an intercept, else 0

    @classmethod
    def of(
        cls, n_classes: int, multi_class: str, loss: str, C: float, delta: float, fit_intercept: bool
    ) -> "Form":
        coupled = n_classes > 2 and multi_class != "ovr"
        soft = bool(np.inf > C)  # with no violation allowed, both losses and both coupled forms are the same
        squared = soft and loss == "squared_hinge"
        return cls(
            n_outputs=1 if n_classes == 2 else n_classes,
            first_class=int(n_classes == 2),
            coupled=coupled,
            shared_cap=coupled and soft and multi_class == "crammer_singer",
            squared=squared,
            C=float(C),
            cap=np.inf if squared else float(C),
            delta=float(delta),
            bias=float(fit_intercept),
        )

    @property
    def hard(self) -> bool:
        return np.inf == self.C

    @property
    def n_blocks(self) -> int:
        """A block is a set of outputs that must be solved together."""
        return 1 if self.coupled else self.n_outputs

    @property
    def softness(self) -> float:
        """The dual objective loses ``softness / 2 * u * alpha ** 2``."""
        return 0.5 / self.C if self.squared else 0.0

    def outputs_of(self, blocks: np.ndarray) -> np.ndarray:
        """The indices of the outputs in the blocks that a mask selects."""
        return self.per_output(blocks).nonzero()[0]

    def per_block(self, per_output: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
        return combine.reduce(per_output, keepdims=True) if self.coupled else per_output

    def per_output(self, per_block: np.ndarray) -> np.ndarray:
        return per_block.repeat(self.n_outputs) if self.coupled else per_block

    def dot(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Each block's inner product of two model-shaped arrays."""
        return self.per_block(np.vecdot(first, second))


NO_FORM = Form(0, 0, False, False, False, 1.0, 1.0, 1.0, 0.0)  # of rows whose classes are not yet known


class Examples(NamedTuple):
    X: Storage
    labels: np.ndarray
    weights: np.ndarray


@inline
def sign(form: Form, label: int, k: int) -> float:
    """The sign with which output k enters its own constraint."""
    return 1.0 if label == k + form.first_class else -1.0


@inline
def score(data: Examples, form: Form, i: int, w: np.ndarray) -> Any:
    return row_dot(data.X, i, w) + form.bias * load(w, len(w) - 1)


@inline
def add_row(data: Examples, form: Form, i: int, amount: Any, w: np.ndarray) -> None:
    row_axpy(data.X, i, amount, w)
    store(w, len(w) - 1, load(w, len(w) - 1) + form.bias * amount)


@inline
def add_constraint(data: Examples, form: Form, i: int, k: int, amount: float, model: np.ndarray) -> None:
    """model += amount * a"""
    label = data.labels[i]
    for side in range(1 + form.coupled):
        target = label if side else k
        add_row(data, form, i, amount * sign(form, label, target), model[target])
