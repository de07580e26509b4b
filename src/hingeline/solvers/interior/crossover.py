"""From near the optimum to the optimum itself, by the primal-dual active-set method (Hintermueller, Ito and
Kunisch, 2002). A guess at which inequalities are tight leaves linear equations. Their solution either
bears the guess out, and then has exact zeros, or gives the next guess.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hingeline.solvers.interior.elimination import NO_THETA
from hingeline.solvers.interior.programme import Programme

_PROXIMAL = 1e-9  # relative: holds the unknowns where the equations leave them free
_ROUNDING = 1e-11  # relative: a smaller excess changes no guess
_CANCELLED = 1e-9  # of a number's former size: what is left counts as 0
_SCALED = 1e-6  # by which a certificate may have lowered the multipliers at their cap
_WIDENING, _WIDEST = 1e-17, 1e-10  # of the margin: per unit of cost over multiplier, and at most
_PINNED = 1e100  # the curvature of a weight that stays 0


@dataclass
class Face:
    programme: Programme
    W: np.ndarray
    alpha: np.ndarray
    free: np.ndarray  # the constraints whose multipliers are not 0
    full: np.ndarray | None  # the caps that are reached, under the soft hinge
    signs: np.ndarray | None  # of the weights, under L1
    z: np.ndarray | None = None  # the violations, if known
    changes: int = 0  # to the guess, in the last step

    @classmethod
    def at(cls, programme: Programme, W: np.ndarray, alpha: np.ndarray) -> "Face":
        """The guess that a model and its multipliers suggest."""
        form = programme.form
        free = alpha > 0 if alpha.any() else programme.violations(W) > 0
        full = programme.held(alpha) >= (1 - _SCALED) * programme.cost if form.cap < np.inf else None
        signs = np.sign(W[:, : programme.n_weights]) if programme.penalty.l1 else None
        return cls(programme, W, alpha, free, full, signs)

    def step(self) -> bool:
        """Solve the guess's equations. Returns whether it holds."""
        self.snap()
        before = self.W, self.alpha
        self._factor()
        self._solve()
        if self._guess_again(*before):
            return False
        for _ in range(1 if self.signs is None else 2):
            self._solve()
        return True

    def snap(self) -> None:
        """Put the multipliers and weights that the guess fixes onto their bounds."""
        programme, alpha = self.programme, self.alpha * self.free
        if self.full is not None and programme.form.shared_cap:
            held = programme.held(
                alpha := np.maximum(alpha, _ROUNDING * programme.cost * self.free * self.full)
            )
            self.full &= held > 0
            alpha *= np.where(self.full, programme.cost / held, 1.0)
        elif self.full is not None:
            self.free |= self.full
            alpha = np.where(self.full, programme.cost, alpha)
        if self.signs is not None:
            self.W[:, : programme.n_weights][self.signs == 0], self.z = 0.0, None
        self.alpha = alpha

    @cached_property
    def _proximal(self) -> tuple[np.ndarray | float, np.ndarray]:
        """The free multipliers' ``theta`` and the model's curvature, in the first guess's scale."""
        programme, delta = self.programme, self.programme.form.delta
        largest, curvature = self.alpha.item(self.alpha.argmax()), programme.l2.copy()
        scale = np.minimum(programme.cost, largest or delta / programme.sizes.dot(programme.sizes))
        curvature[:, programme.n_weights :] = _PROXIMAL * scale.item(scale.argmin()) / delta
        return _PROXIMAL * delta / scale if largest else NO_THETA, curvature

    def _factor(self) -> None:
        programme, d, (theta, curvature) = self.programme, self.programme.n_weights, self._proximal
        if self.signs is not None:
            sizes = np.maximum(np.abs(self.W[:, :d]), programme.form.delta / programme.sizes)
            curvature = curvature.copy()
            curvature[:, :d] += np.where(self.signs, _PROXIMAL * programme.penalty.l1 / sizes, _PINNED)
        cap_theta = programme.softness if self.full is None else np.where(self.full, np.inf, 0.0)
        programme.factor(curvature, np.where(self.free, theta, np.inf), cap_theta)

    def _solve(self) -> None:
        programme, d = self.programme, self.programme.n_weights
        gradient, shortfall = programme.l2 * self.W, self._violations()
        if programme.form.squared:
            shortfall = shortfall - programme.softness * programme.held(self.alpha)
        if self.signs is not None:
            gradient[:, :d] += programme.penalty.l1 * self.signs
        step, change, _ = programme.solve(programme.At(self.alpha), gradient, shortfall)
        if self.signs is not None:
            step[:, :d][self.signs == 0] = 0.0
        self.W, self.alpha, self.z = self.W + step, self.alpha + change, None

    def _violations(self) -> np.ndarray:
        if self.z is None:
            self.z = self.programme.violations(self.W)
            if self.full is not None:
                self.z += self._widening()
        return self.z

    def _widening(self) -> float:
        """Aim just past the margin where a row's cost is so high that a violation by rounding would count."""
        cost, alpha = self.programme.cost, self.alpha
        excess = cost.item(cost.argmax()) / max(alpha.item(alpha.argmax()), NO_THETA)
        return self.programme.form.delta * min(_WIDEST, _WIDENING * excess)

    def _guess_again(self, old_W: np.ndarray, old_alpha: np.ndarray) -> int:
        programme, form, alpha, self.changes = self.programme, self.programme.form, self.alpha, 0
        z, held, least = self._violations(), programme.held(alpha), _ROUNDING * form.delta
        if form.squared and form.shared_cap:
            z = z - programme.softness * held
        elif self.full is not None:
            xi = np.where(self.free, z, -np.inf).max(axis=0) if form.shared_cap else z
            z = z - np.where(self.full, xi, 0.0)
            full = np.where(self.full, xi > -least, held > (1 - _ROUNDING) * programme.cost)
            self.full, self.changes = full, int(np.count_nonzero(full != self.full))
        free = np.where(self.free, alpha > _CANCELLED * old_alpha, z > least)
        self.free, self.changes = free, self.changes + int(np.count_nonzero(free != self.free))
        if self.signs is not None:
            d, l1 = programme.n_weights, programme.penalty.l1
            At_alpha = programme.At(alpha)[:, :d]
            stays = self.signs * self.W[:, :d] > _CANCELLED * abs(old_W[:, :d])
            entering = np.sign(At_alpha) * (abs(At_alpha) > (1 + _CANCELLED) * l1)
            signs = np.where(self.signs, self.signs * stays, entering)
            self.signs, self.changes = signs, self.changes + int(np.count_nonzero(signs != self.signs))
        return self.changes
