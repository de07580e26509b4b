"""What the two Newton methods ask of the rows, beyond rows.py.

In the augmented Lagrangian's subproblem, a constraint has a trial value ``v = memory * alpha + sigma * z``
and a multiplier ``a = clip(v, 0, cap)``. It is *free* while v lies strictly inside that box. The *working
set* lists the constraints near to being free. One that is left out keeps its multiplier at 0 or at the cap.
"""

from typing import NamedTuple, Protocol

import numpy as np

from hingeline.problem.form import Form
from hingeline.problem.sums import Moments, Peak


class Smoothing(NamedTuple):
    """The current subproblem, with one value for each block."""

    sigma: np.ndarray
    memory: np.ndarray  # 1 under the hinge; down to 0 under the squared hinge, which is smooth already
    radius: np.ndarray  # the screening radius: constraints farther from being free, in z, are left out


class Tally(NamedTuple):
    """Sums over one block's working set. Backends report them as the lines of a table."""

    size: float
    free: float
    stale: float  # constraints that the Gram matrix has wrong
    far: float  # beyond the radius
    loss: float
    alpha_dot_z: float  # sum of u * a * z
    alpha_square_sum: float  # sum of u * a ** 2
    change: float  # sum of u * (a - alpha) ** 2 / sigma
    free_weight: float
    dropped: float  # constraints just left out


SIZE, FREE, STALE, FAR, LOSS, ALPHA_DOT_Z, ALPHA_SQUARE_SUM, CHANGE, FREE_WEIGHT, DROPPED = range(10)


class RunningSums(NamedTuple):
    At_alpha: np.ndarray  # of the multipliers a. From ``open`` the whole of it, from ``advance`` the change
    alpha_sum: np.ndarray  # likewise
    tallies: np.ndarray
    worst: Peak


class HessianTerms(NamedTuple):
    """The loss's Hessian is ``sigma * sum of weight * g g'``, with about one term for each free constraint.

    ``g = (e_first - e_second) (x) x_row``; where the outputs are independent there is no second.
    """

    rows: np.ndarray
    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray

    def by_pair(self) -> "HessianTerms":
        """Sorted by pair of outputs, the higher one first. Swapping the two does not change ``g g'``."""
        high, low = np.maximum(self.first, self.second), np.minimum(self.first, self.second)
        order = np.lexsort((low, high))
        return HessianTerms(self.rows[order], high[order], low[order], self.weights[order])

    def by_output(self, form: Form) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows, weights and outputs, with each term once for each of its outputs."""
        if not form.coupled:
            return self.rows, self.weights, self.first
        return np.tile(self.rows, 2), np.tile(self.weights, 2), np.concatenate([self.first, self.second])


NO_TERMS = HessianTerms._make(np.empty((4, 0), np.int32))


class WorkingSet(Protocol):
    def open(
        self, smoothing: Smoothing, blocks: np.ndarray, strides: np.ndarray | None, moments: Moments | None
    ) -> RunningSums:
        """List constraints from the last evaluation, or one row in ``strides[its class]`` at the zero model.

        With ``moments``, a row's radius grows with its length in standardised units.
        """

    def set_direction(
        self, direction: np.ndarray, lengths: np.ndarray, blocks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Record ``dz = -A direction``. Returns ``sum(dz ** 2)``, and the first ``slopes``."""

    def slopes(self, lengths: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """How much the loss's slope along dz has risen at these step lengths, and its curvature there."""

    def advance(
        self,
        lengths: np.ndarray,
        blocks: np.ndarray,
        renewed: np.ndarray,
        smoothing: Smoothing,
        predicted: np.ndarray,
    ) -> RunningSums:
        """Take the step, set ``alpha = a`` in the ``renewed`` blocks, and go on under the new ``smoothing``.

        Where ``predicted`` is not 0 but sigma times the length, the caller has added the Gram matrix's share.
        """

    def commit(self, blocks: np.ndarray) -> None:
        """Set ``alpha = a``. An ``open`` must follow before the next step."""

    def guess(self, outputs: np.ndarray, sigma: np.ndarray) -> None:
        """Give every row, after a sample, the multiplier of a hinge whose kink is rounded off."""

    def grams(self, blocks: np.ndarray, afresh: np.ndarray, dtype: type) -> np.ndarray:
        """The terms' Gram matrices, by output or pair of outputs: whole if ``afresh``, else their change."""

    def prepare_products(self, blocks: np.ndarray, packing: bool) -> np.ndarray:
        """List the terms, and copy their rows as float32 if ``packing``. Returns their Gram diagonal."""

    def hessian_product(self, vector: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """``sum of weight * g (g . vector)`` over the listed terms of the wanted outputs."""

    def sampled_grams(self, stride: int, dtype: type) -> np.ndarray:
        """Each output's Gram matrix, estimated from one in ``stride`` of the listed terms."""


class Crossings(NamedTuple):
    """What a step did to the active constraints."""

    grams: np.ndarray  # the change in A' diag(u) A
    At_z: np.ndarray  # the change in A' (u * z) that the old Gram matrices did not predict
    loss: np.ndarray


class ActiveSet(Protocol):
    """The constraints with ``z > 0``, for the squared hinge on independent outputs."""

    def start(self, n_classes: int, dtype: type) -> tuple[np.ndarray, np.ndarray]:
        """Their Gram matrices and ``A' (u * z)``, at the zero model."""

    def restart(self, outputs: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
        """The same at the model that was evaluated last."""

    def set_direction(self, direction: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Record ``dz = -A direction``. Returns the ``slopes`` of a full step."""

    def slopes(self, lengths: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """As the working set's."""

    def advance(self, lengths: np.ndarray, outputs: np.ndarray, dtype: type) -> Crossings:
        """Take the step. Only the rows whose z changes sign need be read."""

    def commit(self, outputs: np.ndarray) -> None:
        """Set ``alpha = 2 C max(z, 0)``."""
