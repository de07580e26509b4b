"""The rows of Newton's working set, as a small shard that stays in memory while the whole one is on disk."""

from dataclasses import dataclass, replace

import numpy as np

from hingeline.backends.cpu.constraints import Constraints
from hingeline.backends.cpu.shard import Shard, WorkingSetState
from hingeline.problem.subproblem import NO_TERMS

_CONSTRAINT_BYTES = 64


@dataclass
class WorkingSetCache:
    rows: np.ndarray  # in the whole shard
    shard: Shard

    @classmethod
    def taken_from(cls, whole: Shard, room: float) -> "WorkingSetCache | None":
        """Move the working set out of the shard, if it and its rows fit in ``room`` bytes."""
        form, constraints = whole.form, whole.working_set.constraints
        size, n_rows = int((constraints.stops - constraints.starts).sum()), len(whole.labels)
        row_bytes = whole.matrix.nbytes / n_rows + 8 * form.n_outputs + 20
        if size * (_CONSTRAINT_BYTES + row_bytes / form.n_outputs) > room:
            return None
        constraints = _without_gaps(constraints)
        listed = np.zeros(n_rows, bool)
        listed[constraints.rows] = True
        rows = listed.nonzero()[0]
        if size * _CONSTRAINT_BYTES + len(rows) * row_bytes > room:
            return None
        constraints.rows[:] = (listed.cumsum(dtype=np.int32) - 1)[constraints.rows]
        unused = np.empty((form.n_outputs, 0))
        state = replace(whole.working_set, constraints=constraints, leverage=np.empty(0), terms=NO_TERMS)
        shard = Shard(
            form,
            whole.matrix.subset(rows=rows),
            whole.labels[rows],
            whole.weights[rows],
            slice(0, len(rows)),
            whole.alpha.take(rows, axis=1),
            violations=unused,
            certified=unused,
            working_set=state,
        )
        whole.working_set = WorkingSetState(whole.working_set.leverage)
        return cls(rows, shard)

    def return_to(self, whole: Shard) -> None:
        state = self.shard.working_set
        state.constraints.rows[:] = self.rows[state.constraints.rows]
        whole.alpha[:, self.rows] = self.shard.alpha
        state.terms.rows[:] = self.rows[state.terms.rows]
        whole.working_set = replace(state, leverage=whole.working_set.leverage)


def _without_gaps(constraints: Constraints) -> Constraints:
    """A copy without the room that pruning has left after each block."""
    starts, stops, *arrays = constraints
    kept = np.concatenate([np.arange(*extent) for extent in zip(starts, stops, strict=True)])
    copies = {id(array): array[kept] for array in arrays}  # two fields may be one array
    ends = (stops - starts).cumsum()
    return Constraints(ends - (stops - starts), ends, *(copies[id(array)] for array in arrays))
