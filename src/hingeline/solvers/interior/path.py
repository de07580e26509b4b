"""The central path of a programme. Each kind of inequality has a slack and a multiplier:

constraints   s = xi - z                          alpha
caps          xi, the hinge's violation           cost - held(alpha)
L1            the two parts of W = plus - minus   l1 - g and l1 + g, where g is L1's subgradient
max_norm      (max_norm^2 - |w|^2) / 2            nu
"""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from hingeline.solvers.interior.crossover import Face
from hingeline.solvers.interior.mehrotra import mehrotra_step
from hingeline.solvers.interior.programme import Programme

_FIRST_PRODUCT = 1.0  # of each pair, in margins times the mean cost
_ROOM = 1e-9  # of max_norm: a hard margin's model may yet have to be lengthened
_HARD_COST = 100.0  # a hard margin starts as would a hinge with this cost, in units of the typical column


class Path:
    def __init__(self, programme: Programme) -> None:
        self.programme, form, penalty = programme, programme.form, programme.penalty
        self.capped, self.l1, self.bounded = form.cap < np.inf, penalty.l1, penalty.bounded
        (K, n), K_weights = programme.shape, (programme.model_shape[0], programme.n_weights)
        shapes = [(K, n), (self.capped * (1 if form.shared_cap else K), n)]
        shapes += [(bool(self.l1) * K_weights[0], K_weights[1])] * 2 + [(self.bounded * K_weights[0], 1)]
        ends = [0, *accumulate(a * b for a, b in shapes)]
        self.kinds = [(slice(*span), shape) for span, shape in zip(pairwise(ends), shapes, strict=True)]
        self.pairs, self.theta, self.changes = np.empty((2, ends[-1])), *np.empty((2, ends[-1]))
        self.alpha, self.room, self.below, self.above, self.nu = self._split(self.pairs[1])
        self.thetas, self.moves = self._split(self.theta), self._split(self.changes)
        self.W, self.refining = np.zeros(programme.model_shape), False
        self._start()

    def _split(self, vector: np.ndarray) -> list[np.ndarray]:
        return [vector[span].reshape(shape) for span, shape in self.kinds]

    def _start(self) -> None:
        """At the zero model, with all products equal. Only ``A' alpha`` is then out of balance."""
        programme, form, penalty = self.programme, self.programme.form, self.programme.penalty
        cost, delta, rivals = programme.cost, form.delta, len(self.alpha) if form.shared_cap else 1
        if form.hard:
            size = float(np.median(programme.sizes)) or 1.0
            cost = np.full(len(cost), _HARD_COST * (penalty.l1 / size + penalty.l2 * delta / size**2))
        elif form.squared:
            cost = 4 * delta * cost
        mean = float(np.add.reduce(cost)) / len(cost)
        self.alpha[:] = np.minimum(cost, mean / programme.lengths) / (rivals + 1)
        if self.capped:
            self.room[:] = cost - programme.held(self.alpha)
        self.below[:] = self.above[:] = self.l1
        product = _FIRST_PRODUCT * delta * mean
        self.nu[:] = 2 * product / penalty.max_norm**2
        np.divide(product, self.pairs[1], self.pairs[0])

    @property
    def gap(self) -> float:
        """Roughly the relative duality gap, once the equations hold."""
        total = self.programme.form.delta * float(np.add.reduce(self.alpha, None))
        return float(self.pairs[0].dot(self.pairs[1])) / total

    def step(self) -> float:
        """Returns its length."""
        programme, W, d = self.programme, self.W, self.programme.n_weights
        np.divide(self.pairs[0], self.pairs[1], self.theta)
        curvature, self.shortfall = programme.l2, programme.violations(W)
        if programme.form.squared:
            self.shortfall -= programme.softness * programme.held(self.alpha)
        if self.bounded:
            curvature = curvature.copy()
            curvature[:, :d] += self.nu
        self.At_alpha, self.gradient = programme.At(self.alpha), curvature * W
        if self.l1:
            self.stiffness, curvature = 1 / (self.thetas[2] + self.thetas[3]), curvature.copy()
            curvature[:, :d] += self.stiffness
            self.gradient[:, :d] += 0.5 * (self.above - self.below)
        self.equations = curvature, self.thetas[0], self.thetas[1] if self.capped else programme.softness
        programme.factor(*self.equations)
        if self.bounded:
            self._factor_bounds()
        length, self.factors = mehrotra_step(self.pairs, self._multiplier_step)
        W += length * self.direction
        return length

    def _multiplier_step(self, aims: np.ndarray | None) -> np.ndarray:
        gradient, shortfall, moves, d = self.gradient, self.shortfall, self.moves, self.programme.n_weights
        wanted: Any = (0.0,) * 5
        if aims is not None:
            wanted = self._split(aims)
            shortfall = shortfall + (wanted[0] - wanted[1] if self.capped else wanted[0])
        if self.l1:
            subgradient, gradient = self.stiffness * (self.W[:, :d] - wanted[2] + wanted[3]), gradient.copy()
            gradient[:, :d] += subgradient
        found = self._solve(self.At_alpha, gradient, shortfall)
        if self.bounded:
            found = self._keep_bounds(found, wanted[4])
        self.direction, moves[0][:], held = found
        if self.capped:
            np.negative(held, moves[1])
        if self.l1:
            moves[3][:] = subgradient + self.stiffness * self.direction[:, :d]
            np.negative(moves[3], moves[2])
        return self.changes

    def _solve(self, At_alpha: np.ndarray, gradient: np.ndarray, shortfall: np.ndarray) -> Any:
        programme, (curvature, theta, cap_theta) = self.programme, self.equations
        found = step, change, held = programme.solve(At_alpha, gradient, shortfall)
        if not self.refining:
            return found
        shortfall = shortfall - programme.margins(step) - theta * change - cap_theta * held
        errors = programme.solve(At_alpha + programme.At(change), gradient + curvature * step, shortfall)
        return [*map(np.add, found, errors)]

    def _factor_bounds(self) -> None:
        """Each bound borders the equations with one more unknown, its ``nu``."""
        normals = self.W.copy()
        normals[:, self.programme.n_weights :] = 0.0
        K, nothing = len(normals), (np.zeros(normals.shape), np.zeros(self.alpha.shape))
        units = np.eye(K)[:, :, None] if self.programme.form.coupled else np.ones((1, K, 1))
        responses = [self._solve(nothing[0], unit * normals, nothing[1]) for unit in units]
        self.normals, self.responses = normals, [np.array(each) for each in zip(*responses, strict=True)]
        products = np.vecdot(self.responses[0], normals)
        self.bordered = np.diag(self.thetas[4][:, 0]) - (products if len(units) > 1 else np.diag(products[0]))

    def _keep_bounds(self, found: Any, wanted: Any) -> list[np.ndarray]:
        normals = self.normals
        radius = self.programme.penalty.max_norm * (1 - _ROOM * self.programme.form.hard)
        excess = np.vecdot(normals, found[0] + 0.5 * normals) - 0.5 * radius**2
        self.moves[4][:] = change = np.linalg.solve(self.bordered, excess[:, None] + wanted)
        if self.programme.form.coupled:
            return [a + np.tensordot(change[:, 0], b, 1) for a, b in zip(found, self.responses, strict=True)]
        return [a + change * b[0] for a, b in zip(found, self.responses, strict=True)]

    def wanted_At_alpha(self) -> np.ndarray:
        """The penalty's gradient."""
        gradient, d = self.programme.l2 * self.W, self.programme.n_weights
        if self.bounded:
            gradient[:, :d] += self.nu * self.W[:, :d]
        if self.l1:
            gradient[:, :d] += 0.5 * (self.above - self.below)
        return gradient

    def face(self) -> Face:
        """Where the path seems to end: of each pair, the one that fell faster goes to 0 (Tapia, 1980)."""
        free, loose, no_plus, no_minus, _ = self._split(self.factors[0] < self.factors[1])
        full = ~loose if self.capped else None
        signs = (
            np.where(no_plus == no_minus, 0.0, np.sign(self.W[:, : no_plus.shape[1]])) if self.l1 else None
        )
        return Face(self.programme, self.W.copy(), self.alpha.copy(), free, full, signs)
