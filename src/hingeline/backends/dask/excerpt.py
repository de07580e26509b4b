"""The rows of Newton's working set, as a small shard that stays in memory while the whole one is on disk."""

from dataclasses import dataclass, replace

import numpy as np

from hingeline.problem.shards import Shard
from hingeline.solvers.newton import steps
from hingeline.solvers.newton.working_set import WorkingSet

# These steps look at no row outside the working set. Any other gets the whole shard.
SERVED = {
    steps.aim,
    steps.slopes,
    steps.advance,
    steps.commit,
    steps.grams,
    steps.prepare_products,
    steps.sampled_grams,
    steps.multiply,
}
SHRINKING = {steps.load, steps.advance}  # after these, the working set may have come to fit
_CONSTRAINT_BYTES = 64


@dataclass
class Excerpt:
    rows: np.ndarray  # in the whole shard
    shard: Shard

    @classmethod
    def taken_from(cls, whole: Shard, room: float) -> "Excerpt | None":
        """Move the working set out of the shard, if it and its rows fit in ``room`` bytes."""
        form, constraints = whole.form, whole.work.constraints
        size, n_rows = int((constraints.stops - constraints.starts).sum()), len(whole.labels)
        row_bytes = whole.matrix.nbytes / n_rows + 8 * form.n_columns + 20
        if size * (_CONSTRAINT_BYTES + row_bytes / form.n_columns) > room:
            return None
        constraints = _without_gaps(constraints)
        listed = np.zeros(n_rows, bool)
        listed[constraints.rows] = True
        rows = listed.nonzero()[0]
        if size * _CONSTRAINT_BYTES + len(rows) * row_bytes > room:
            return None
        constraints.rows[:] = (listed.cumsum(dtype=np.int32) - 1)[constraints.rows]
        unused = np.empty((form.n_columns, 0))
        shard = Shard(
            form,
            whole.matrix.subset(rows=rows),
            whole.labels[rows],
            whole.weights[rows],
            slice(0, len(rows)),
            whole.alpha.take(rows, axis=1),
            violations=unused,
            certified=unused,
            work=replace(whole.work, constraints=constraints, leverage=np.empty(0), edges=None),
        )
        whole.work.constraints = whole.work.edges = None
        return cls(rows, shard)

    def return_to(self, whole: Shard) -> None:
        state = self.shard.work
        state.constraints.rows[:] = self.rows[state.constraints.rows]
        whole.alpha[:, self.rows] = self.shard.alpha
        if state.edges is not None:
            state.edges.rows[:] = self.rows[state.edges.rows]
        whole.work = replace(state, leverage=whole.work.leverage)


def _without_gaps(constraints: WorkingSet) -> WorkingSet:
    """A copy without the room that pruning has left after each block."""
    starts, stops, *arrays = constraints
    kept = np.concatenate([np.arange(*extent) for extent in zip(starts, stops, strict=True)])
    copies = {id(array): array[kept] for array in arrays}  # two fields may be one array
    ends = (stops - starts).cumsum()
    return WorkingSet(ends - (stops - starts), ends, *(copies[id(array)] for array in arrays))
