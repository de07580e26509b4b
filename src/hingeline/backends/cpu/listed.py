"""Weston-Watkins and Crammer-Singer without an array of classes by rows, or by classes.

Most multipliers are 0, so they are kept in sparse arrays. An evaluation keeps the constraints near their
margin, and has a flow only for each pair of classes that some multiplier joins. That is all that coordinate
ascent needs on clean data; any other method takes the rows ``in_full``.
"""

from typing import Any

import numpy as np
from scipy import sparse

from hingeline.backends.cpu import exact_sums, near, rescaling
from hingeline.backends.cpu.memory import MemoryRows
from hingeline.backends.cpu.shard import Shard, Step
from hingeline.jit import lean_kernel
from hingeline.matrix import Matrix
from hingeline.problem.balance import exact_totals
from hingeline.problem.form import Examples, Form, add_row
from hingeline.problem.multipliers import DenseMultipliers, ListedMultipliers, Multipliers, signed_lines
from hingeline.problem.rows import Listing
from hingeline.problem.sums import Evaluation, ExactSums, Peak
from hingeline.threads import Team

SCORES = 2**20  # at a time, or half as many as the model has weights
NEWCOMERS = 32  # rivals without a multiplier that a row may list; the worst tend to settle the others


class ListedRows(MemoryRows):
    alpha: Any  # sparse, by row, as is ``certified``
    certified: Any

    def __init__(
        self, form: Form, matrix: Matrix, labels: np.ndarray, weights: np.ndarray, team: Team
    ) -> None:
        super().__init__(form, matrix, labels, weights, team, lines=0)
        self.form, self.team = form, team
        self.alpha = self.certified = sparse.csc_array((form.n_outputs, len(labels)))

    def in_full(self) -> MemoryRows:
        rows = MemoryRows(self.form, self.matrix, self.labels, self.weights, self.team)
        rows._norms = self._norms
        for full, listed in ((rows.alpha, self.alpha.tocoo()), (rows.certified, self.certified.tocoo())):
            full[listed.coords] = listed.data
        for part, own in zip(rows.shards.parts, self.shards.parts, strict=True):
            part.outlying = own.outlying
        return rows

    def listing(self, radius: float) -> Listing:
        return self._near.listing()

    def adopt(self, listing: Listing) -> None:
        kept = listing.alpha.nonzero()[0]
        parts = listing.alpha[kept], listing.outputs[kept].view(np.int32), kept.searchsorted(listing.starts)
        self.alpha = sparse.csc_array(parts, self.alpha.shape)

    def evaluate(self, model: np.ndarray, outputs: np.ndarray, n_classes: int) -> Evaluation:
        form, alpha = self.form, self.alpha
        self.__dict__.pop("_near", None)  # before the next list takes its memory
        scores_at_once = max(SCORES, model.size // 2) // len(self.shards.parts)
        blocks = self.shards.total(Step(near.blocks), form, model, alpha, NEWCOMERS, scores_at_once)
        self._near = near.Block(*map(np.concatenate, zip(*blocks, strict=True)))
        del blocks
        loss = np.zeros(n_classes)
        loss[0] = self.weights @ self._near.losses
        keys = self._each(self.labels).astype(np.int64) * n_classes + alpha.indices
        pairs, self._pair_of = np.unique(keys, return_inverse=True)
        flows = self._each(self.weights) * alpha.data
        # Under a shared cap this bounds a row's squared sum however it is scaled, by Cauchy and Schwarz.
        squares = flows * (self._each(alpha.sum(axis=0)) if form.shared_cap else alpha.data)
        flows, squares = (exact_totals(self._pair_of, each, len(pairs))[None] for each in (flows, squares))
        return Evaluation(loss, Peak(self._near.worst.max(keepdims=True)), flows, squares, pairs)

    def At_alpha(self, outputs: np.ndarray, factors: np.ndarray) -> np.ndarray:
        total = np.zeros((len(outputs), self.matrix.shape[1] + 1))
        self.add_At_alpha(self.form, outputs, factors, total)
        return total

    def add_At_alpha(self, form: Form, outputs: np.ndarray, factors: Any, out: np.ndarray) -> None:
        lines = signed_lines(self._scaled(factors), self.labels, self.weights)
        entries = lines.indptr.astype(np.intp), lines.indices.astype(np.int32, copy=False), lines.data
        cuts = lines.indptr.searchsorted(np.linspace(0, lines.nnz, self.team.size + 1)[1:-1])
        self.team.map(
            lambda part: _add_lines(self.data, form, *entries, part, out),
            np.split(outputs, cuts),
            lines.nnz * self._first.row_work,
        )

    def rescaling_savings(self, outputs: np.ndarray) -> np.ndarray:
        form, found = self.form, self._near
        if form.shared_cap:
            return rescaling.binned(form, self.weights, outputs[:1], 0, found.worst[None])
        counted = outputs[: int(found.left_out.max() <= 0)]  # none, unless every violation is listed
        return rescaling.binned(form, self.weights.repeat(found.counts), counted, 0, found.violations[None])

    def exact_sums(self, outputs: np.ndarray, factors: np.ndarray, columns: np.ndarray) -> ExactSums:
        """Only a tiny ``tol`` or huge values need these, so they may take the full array for a moment."""
        alpha, unused = self._scaled(factors).toarray("C"), np.empty((0, 0))
        rows = slice(0, len(self.labels))
        whole = Shard(self.form, self.matrix, self.labels, self.weights, rows, alpha, unused, unused)
        return exact_sums.exact_sums(whole, outputs, np.ones((len(outputs),) * 2), columns)

    def set_multipliers(self, outputs: np.ndarray, rows: np.ndarray, alpha: np.ndarray) -> None:
        old, new = (
            sparse.csc_array((values, (outputs, rows)), self.alpha.shape)
            for values in (self.alpha[outputs, rows], alpha)
        )
        self.alpha = self.alpha - old + new

    def keep_multipliers(self, outputs: np.ndarray, factors: np.ndarray) -> None:
        if len(outputs):
            self.certified = self._scaled(factors)

    def reset_multipliers(self, share: float) -> None:
        self.alpha = share * self.certified
        self.alpha.eliminate_zeros()

    def change_form(self, form: Form, growth: float) -> None:
        self.form, old = form, self.certified.tocoo()
        k, i = old.coords
        alpha = old.data * growth * ((self.weights[i] > 0) & (self.labels[i] != k))
        if form.shared_cap and form.cap < np.inf:
            alpha *= form.cap / np.maximum(np.bincount(i, alpha)[i], form.cap)
        self.alpha = sparse.csc_array((np.minimum(alpha, form.cap), (k, i)), old.shape)
        self.alpha.eliminate_zeros()
        self.certified = sparse.csc_array(old.shape)  # a bound belongs to one problem

    def certified_sum(self) -> float:
        return float(self.certified.sum())

    def start_from(self, multipliers: Multipliers | None) -> None:
        if isinstance(multipliers, DenseMultipliers) and np.array_equal(multipliers.labels, self.labels):
            self.certified = sparse.csc_array(multipliers.alpha)
            self.change_form(self.form, 1.0)

    def multipliers(self) -> ListedMultipliers:
        return ListedMultipliers(self.form, self.certified, self.labels, self.weights)

    def _each(self, per_row: np.ndarray) -> np.ndarray:
        """Its value for each multiplier."""
        return per_row.repeat(np.diff(self.alpha.indptr))

    def _scaled(self, factors: Any) -> sparse.csc_array:
        """``alpha`` times one number, or times a factor for each flow of the last evaluation."""
        scaled = self.alpha.copy()
        scaled.data *= factors[0, self._pair_of] if np.ndim(factors) else factors
        scaled.eliminate_zeros()
        return scaled


@lean_kernel
def _add_lines(
    data: Examples,
    form: Form,
    starts: np.ndarray,
    rows: np.ndarray,
    amounts: np.ndarray,
    outputs: np.ndarray,
    total: np.ndarray,
) -> None:
    """total[outputs] += lines[outputs] @ X1, for lines in compressed rows"""
    for k in outputs:
        for p in range(starts[k], starts[k + 1]):
            add_row(data, form, rows[p], amounts[p], total[k])
