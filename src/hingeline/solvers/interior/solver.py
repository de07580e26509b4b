"""When to follow the central path, when to cross over to the exact optimum, and when to give up."""

from collections.abc import Iterator

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.columns import largest_columns
from hingeline.problem.repair import MOST_REPAIRED, repaired
from hingeline.solvers.base import Settings
from hingeline.solvers.interior.crossover import Face
from hingeline.solvers.interior.path import Path
from hingeline.solvers.interior.programme import Programme

_EXACT = 1e-10
_LARGEST = 1e100
_SPARED = 0.3  # of the tolerance
_END = 1e-15  # the path's gap from which rounding leaves nothing to gain
_FAR = 30  # times tol: a certificate that cannot yet end the fit
_SHORT = 0.01  # the length of a step that gets nowhere


class Interior:
    """The certificate is due only when the answer seems exact, so ``tol`` does not end the path early."""

    name = "interior"

    def __init__(self, certificate: Certificate, settings: Settings, start: np.ndarray | None) -> None:
        problem = certificate.problem
        self.certificate, self.tuning, self.blocks = certificate, settings.tuning, certificate.open_blocks()
        self.programme = Programme(problem, problem.form.outputs_of(self.blocks))
        self.stalled: str | None = None
        self.shown_above = (
            _FAR * settings.tol if settings.verbose else np.inf
        )  # gaps that are certified for show
        self.points: list[Face | Path] = []  # to be certified
        self._steps = self._plan(start)

    def step(self) -> bool:
        with np.errstate(all="ignore"):  # a hard margin that does not exist overflows in the end
            try:
                return next(self._steps)
            except (StopIteration, np.linalg.LinAlgError):
                self.stalled = "precision"
                return True

    def certify(self, final: bool) -> None:
        certificate, programme = self.certificate, self.programme
        tol, certificate.tol = certificate.tol, min(certificate.tol, _EXACT)  # it allows for rounding by this
        for point in self.points:
            if certificate.gap <= tol or not np.abs(point.W).max() + point.alpha.max() < _LARGEST:
                continue
            certificate.update(model := programme.write(point.W, point.alpha), self.blocks)
            if isinstance(point, Path) and len(self.points) > 1 and certificate.gap > tol:
                self._repair(point, model, tol)
        certificate.tol = tol
        if (final or self.stalled) and certificate.gap >= 1:
            certificate.update(np.zeros(certificate.model.shape), self.blocks)

    def _repair(self, path: Path, model: np.ndarray, tol: float) -> None:
        """At the path's end, rounding in the large columns may be all that is left."""
        programme, wanted = self.programme, path.wanted_At_alpha()
        # Where a column's penalty hardly counts, 0 is a safer aim: collinear columns can all reach it.
        penalties = np.add.reduce(wanted * path.W)
        wanted[:, len(penalties) * penalties < _SPARED * tol * self.certificate.primal.sum()] = 0.0
        columns = np.sort(programme.columns[largest_columns(programme.sizes, MOST_REPAIRED)])
        with repaired(programme.problem, programme.outputs, columns, programme.widened(wanted)[:, columns]):
            self.certificate.update(model, self.blocks)

    def _plan(self, start: np.ndarray | None) -> Iterator[bool]:
        programme, tuning = self.programme, self.tuning
        form, penalty = programme.form, programme.penalty
        # Where the equations of any guess have one solution, guessing alone tends to get there.
        regular = penalty.quadratic and (form.squared or bool(programme.system.split))
        if not penalty.bounded and (regular or start is not None) and tuning.active_set_start:
            zero = np.zeros(programme.model_shape), np.zeros(programme.shape)
            face = Face.at(programme, *zero if start is None else programme.read(start))
            self.points = [face]
            yield from self._cross_over(face, tuning.guesses if regular else 1)
        yield from self._follow(Path(programme))

    def _follow(self, path: Path) -> Iterator[bool]:
        tuning, hard, short = self.tuning, self.programme.form.hard, 0
        next_try, next_look = tuning.crossover_gap, tuning.witness_growth * path.alpha.max() if hard else 0.0
        for _ in range(tuning.interior_steps):
            self.points = [path]
            short = short + 1 if path.step() < _SHORT else 0
            gap = path.gap
            if not gap > _END or short > tuning.interior_patience:
                break
            if hard and (short or path.alpha.max() > next_look) and self.certificate.gap == np.inf:
                next_look = tuning.witness_growth * path.alpha.max()
                yield True
                continue
            yield gap > self.shown_above
            if gap < next_try:
                next_try, path.refining = gap * tuning.crossover_retry, True
                if not path.bounded:  # a face's equations must be linear
                    yield from self._cross_over(path.face(), tuning.crossover_guesses)
                if gap < tuning.inexact_gap:
                    self._settle_for(path)
                    yield True
        self._settle_for(path)

    def _settle_for(self, path: Path) -> None:
        """The path's own point, if possible with the zeros that it is heading for."""
        face = path.face()
        face.snap()
        self.points = [face, path]

    def _cross_over(self, face: Face, guesses: int) -> Iterator[bool]:
        fewest = np.inf
        for _ in range(guesses):
            try:
                settled = face.step()
            except np.linalg.LinAlgError:
                return
            if settled:
                self.points = [face]
            yield settled
            if settled or face.changes > 2 * fewest + 2:
                return
            fewest = min(fewest, face.changes)
