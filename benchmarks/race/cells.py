"""What is raced: one cell is a data set, its preparation and a problem on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import available, load

LOSSES = ("hinge", "squared_hinge")


def _frame(X: np.ndarray) -> Any:
    import pandas

    return pandas.DataFrame(X).add_prefix("x")


LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "uint8": lambda X: X.astype(np.uint8),
    "Fortran order": np.asfortranarray,
    "CSC": lambda X: X.tocsc(),
    "data frame": _frame,
}


class Task(NamedTuple):
    """What a contender is handed."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    options: dict[str, Any]


@dataclass(frozen=True)
class Cell:
    data: str
    prepare: str = "raw"
    # Most peers penalise the intercept, which makes it a different problem, so the default is to have none.
    options: dict[str, Any] = field(
        default_factory=lambda: {
            "C": 1.0,
            "loss": "hinge",
            "penalty": "l2",
            "l1_ratio": 0.5,
            "multi_class": "ovr",
            "fit_intercept": False,
        }
    )
    ours_only: dict[str, Any] = field(default_factory=dict)  # where we solve a problem that no peer does
    layout: str = ""
    weighted: bool = False
    only_peer: str = ""  # empty: all that solve the problem

    def solving(self, **options: Any) -> "Cell":
        return replace(self, options=self.options | options)

    @property
    def data_name(self) -> str:
        words = [self.data, self.prepare.replace("raw", ""), self.layout, "weighted" * self.weighted]
        return " ".join(filter(None, words))

    @property
    def problem_name(self) -> str:
        options = self.options | self.ours_only
        words = [
            {"weston_watkins": "Weston-Watkins", "crammer_singer": "Crammer-Singer"}.get(
                options["multi_class"]
            ),
            {"l1": "L1", "elasticnet": "elastic net"}.get(options["penalty"]),
            "hard margin" if options["C"] == np.inf else options["loss"].replace("_", " "),
            f"C={options['C']:g}" if options["C"] not in (1, np.inf) else None,
        ]
        return " ".join(filter(None, words))

    @property
    def name(self) -> str:
        return f"{self.data_name}, {self.problem_name}" + f" against {self.only_peer}" * bool(self.only_peer)

    def task(self, folder: Path | None) -> Task:
        X, y = load(folder, self.data, self.prepare)
        weights = np.random.default_rng(0).lognormal(-0.5, 1.0, len(y)) if self.weighted else None
        return Task(LAYOUTS[self.layout](X), y, weights, self.options)


SPAM = Cell("spam", "standardised")
ADULT = Cell("adult_raw", "standardised")
SKIN = Cell("skin", "standardised")
SHIRTS = Cell("fashion_mnist", "/255 class:6")
FASHION = Cell("fashion_mnist", "/255")
LETTER = Cell("letter", "standardised")
SHUTTLE = Cell("shuttle", "standardised")
IMDB = Cell("imdb")
TOPICS = [Cell(name) for name in ("banking77_minilm", "news20", "news20_bigram", "clinc150", "reuters")]


def _with_both_losses(*cells: Cell) -> Iterator[Cell]:
    return (cell.solving(loss=loss) for cell in cells for loss in LOSSES)


def _main() -> Iterator[Cell]:
    yield from _with_both_losses(
        Cell("spam"), SPAM, Cell("adult_raw"), ADULT, Cell("a9a"), SKIN, SHIRTS, IMDB
    )
    yield from _with_both_losses(LETTER, SHUTTLE, *TOPICS)


def _multiclass() -> Iterator[Cell]:
    ours = {"multi_class": "weston_watkins", "fit_intercept": True}
    for cell in (Cell("dna"), LETTER, SHUTTLE, *TOPICS, FASHION):
        yield replace(cell.solving(multi_class="crammer_singer"), ours_only=ours)


def _family() -> Iterator[Cell]:
    for cell in (SPAM, ADULT, IMDB, Cell("reuters")):
        yield cell.solving(penalty="l1", loss="squared_hinge")
        yield from _with_both_losses(cell.solving(penalty="elasticnet"))
    for cell in (Cell("dna"), LETTER, Cell("news20"), Cell("reuters")):
        yield cell.solving(multi_class="crammer_singer")
    for peer in ("HiGHS, primal LP", "HiGHS, dual LP"):
        yield Cell("adult_raw", only_peer=peer).solving(penalty="l1", fit_intercept=True)
    yield Cell("imdb", "head:5000").solving(C=np.inf, fit_intercept=True)


def _wider() -> Iterator[Cell]:
    yield from _with_both_losses(Cell("dna"), Cell("leukemia"), Cell("letter"), Cell("shuttle"), Cell("skin"))
    yield from _with_both_losses(Cell("debian_depends"))
    for C in (0.01, 100.0):
        yield from _with_both_losses(*(cell.solving(C=C) for cell in (ADULT, IMDB, Cell("reuters"))))
    yield from _with_both_losses(
        replace(ADULT, layout="float32"),
        replace(IMDB, layout="float32"),
        Cell("dna", layout="uint8"),
        replace(ADULT, layout="Fortran order"),
        replace(IMDB, layout="CSC"),
        replace(ADULT, layout="data frame"),
        replace(ADULT, weighted=True),
        replace(IMDB, weighted=True),
        Cell("skin", "standardised rare:1000"),
        Cell("imdb", "rare:1000"),
        Cell("spam", "standardised sample:100"),
        Cell("imdb", "sample:100"),
    )


def _large() -> Iterator[Cell]:
    """A peer takes up to a minute on these, so each meets only the peer that wins on its smaller sibling."""
    for cell, peer in (
        (FASHION, "LIBLINEAR primal"),
        (Cell("generated_1000_classes"), "LIBLINEAR primal"),
        (Cell("fashion_mnist", "/255 class:6 times:10"), "LIBLINEAR primal"),
        (Cell("news20_bigram", "times:10"), "LIBLINEAR dual"),
    ):
        yield replace(cell.solving(loss="squared_hinge"), only_peer=peer)


GROUPS = {"main": _main, "multiclass": _multiclass, "family": _family, "wider": _wider, "large": _large}


def cells(group: str, folder: Path | None) -> list[Cell]:
    """A group's cells. Without a folder, built-in sets stand in, and cells that then coincide run once."""
    chosen = (replace(cell, data=available(folder, cell.data)) for cell in GROUPS[group]())
    return list({cell.name: cell for cell in chosen}.values())
