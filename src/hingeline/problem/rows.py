"""The one interface to the training rows. A backend implements it; problem/ and solvers/ use nothing else.

The backend keeps X, the labels, the weights ``u`` and, for each constraint (form.py), three numbers: its
multiplier ``alpha``, its violation ``z`` at the last evaluation, and its *certified* multiplier, which is
behind the best bound. Arguments and results have at most the size of a model or of its Hessian.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from hingeline.matrix import Matrix
from hingeline.problem.constraints import CopiedConstraints
from hingeline.problem.form import Examples, Form
from hingeline.problem.multipliers import Multipliers
from hingeline.problem.subproblem import ActiveSet, HessianTerms, WorkingSet
from hingeline.problem.sums import Cells, ColumnSums, Evaluation, ExactSums, Peak, RowCopy

# With a large C, many tiny violations cost far more than the longer weights that would remove them.
RESCALINGS = 2.0 ** np.arange(-36, 0)


class Listing(NamedTuple):
    """Some coupled constraints, by row. Row i's are at ``starts[i] : starts[i + 1]``, by ascending output."""

    starts: np.ndarray
    outputs: np.ndarray
    alpha: np.ndarray
    violations: np.ndarray
    whole: bool = True  # whether it has every violated constraint


class Rows(Protocol):
    @property
    def working_set(self) -> WorkingSet:
        """What Newton's method needs."""

    @property
    def active_set(self) -> ActiveSet | None:
        """What the finite Newton method needs, if the backend offers it."""

    @property
    def in_memory(self) -> "InMemory | None":
        """What coordinate ascent needs, if the rows are in this process."""

    def column_sums(self) -> ColumnSums: ...

    def class_weights(self, n_classes: int) -> np.ndarray:
        """The sum of u over each class."""

    def cells_beyond(self, limit: np.ndarray) -> list[Cells]:
        """In pieces, the stored cells of weighted rows that are larger than their column's limit."""

    def moderate(self, limit: np.ndarray, rows: np.ndarray, moderation: np.ndarray) -> None:
        """From now on, such cells of these rows are multiplied by their row's ``moderation``."""

    def unstored_per_column(self) -> np.ndarray:
        """How many rows with any weight do not store each column."""

    def largest_value(self) -> Peak:
        """``abs(X).max()``."""

    def read_as(self, shift: np.ndarray, factor: np.ndarray) -> None:
        """From now on, X means ``(stored - shift) * factor``."""

    def evaluate(self, model: np.ndarray, outputs: np.ndarray, n_classes: int) -> Evaluation:
        """Record the model's violations in these outputs, and sum over them and over the multipliers."""

    def At_alpha(self, outputs: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """``A' (u * alpha)`` over these outputs, each term times ``factors[output, class of the row]``."""

    def rescaling_savings(self, outputs: np.ndarray) -> np.ndarray:
        """How much ``(1 + e) * model`` lowers each output's hinge loss, for each e in ``RESCALINGS``."""

    def intercept_range(self, outputs: np.ndarray) -> Peak:
        """The lowest move of each intercept that keeps its multipliers optimal, and minus the highest."""

    def exact_sums(self, outputs: np.ndarray, factors: np.ndarray, columns: np.ndarray) -> ExactSums:
        """``At_alpha`` in these columns and the intercept's, right to a few roundings of each term."""

    def freest_constraints(
        self, outputs: np.ndarray, per_row: float, columns: np.ndarray | None
    ) -> list[CopiedConstraints]:
        """In pieces, those whose multipliers are not 0: about ``per_row * rows``, farthest from a bound.

        They come with these columns of X, or with whole rows as they are stored.
        """

    def copies(self) -> list[RowCopy]:
        """In pieces. For problems so small, or so slow, that a copy of X costs little."""

    def multipliers_of(self, rows: np.ndarray) -> list[np.ndarray]:
        """In pieces, ``alpha[:, rows]``. The rows ascend."""

    def set_multipliers(self, outputs: np.ndarray, rows: np.ndarray, alpha: np.ndarray) -> None:
        """``alpha[outputs, rows] = alpha``, one constraint for each entry."""

    def keep_multipliers(self, outputs: np.ndarray, factors: np.ndarray) -> None:
        """``certified = alpha * factors``, in these outputs."""

    def reset_multipliers(self, share: float) -> None:
        """``alpha = share * certified``."""

    def swap_certified(self) -> None:
        """Exchange the certified multipliers for a spare set, so that another problem can have its own."""

    def change_form(self, form: Form, growth: float) -> None:
        """Begin another problem, with ``alpha = growth * certified`` clipped to its box, and no bound."""

    def certified_sum(self) -> float: ...

    def multipliers(self) -> Multipliers | None:
        """The certified multipliers, in a form that outlasts the fit."""


class InMemory(Rows, Protocol):
    """Rows that a solver's own kernels can visit one at a time."""

    labels: np.ndarray
    weights: np.ndarray
    alpha: np.ndarray  # (outputs, rows), as are the next two
    violations: np.ndarray
    certified: np.ndarray

    @property
    def matrix(self) -> Matrix: ...

    @property
    def data(self) -> Examples: ...

    def squared_norms(self) -> np.ndarray:
        """Of each row."""

    def in_full(self) -> "InMemory":
        """The same rows with dense arrays. Until then, coupled ones may serve only coordinate ascent."""

    def listing(self, radius: float) -> Listing:
        """Every coupled constraint that has a multiplier, and all or the worst of those within the radius."""

    def adopt(self, listing: Listing) -> None:
        """Take its multipliers. All others are 0."""

    def add_At_alpha(self, form: Form, outputs: np.ndarray, factors: Any, out: np.ndarray) -> None:
        """``out += At_alpha(outputs, factors)``, with this form's ``bias``. One factor may stand for all."""

    def hessian_terms(self) -> HessianTerms:
        """Those that ``working_set.prepare_products`` listed."""

    def on_features(self, features: np.ndarray) -> "InMemory":
        """A copy of some columns of X, and of the multipliers."""

    def start_from(self, multipliers: Multipliers | None) -> None:
        """Take an earlier fit's multipliers, if its labels were the same."""
