"""Columns with one value to a cell: numbers, dates and times of day."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np

from hingeline.io.batch import Batch
from hingeline.io.names import PLAIN_NUMBER
from hingeline.io.options import ColumnOptions, DateOrder, DecimalMark
from hingeline.tables.columns import EMPTY, Column, Effect
from hingeline.tables.cycles import CYCLES, DAY, ORIGIN, whole_seconds
from hingeline.tables.spellings import (
    GROUP_MARKS,
    DateSpelling,
    NumberSpelling,
    Spelling,
    TimeSpelling,
    currency_of,
    fits_both_marks,
    lacks_percent,
)

if TYPE_CHECKING:
    from hingeline.io.onnx_graph import Graph, Value

QUANTILES = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)  # of the knots
FEW_VALUES = 4  # so few need no ramps


@dataclass(frozen=True)
class Scalar(Column):
    """The features are z = (value - mean) / scale, a flag for an empty cell, the cycles, and the ramps.

    A ramp rises by 1 from one knot to the next. All are 0 at the mean, and so for an empty cell.
    """

    mean: float
    scale: float
    _: KW_ONLY
    low: float = -math.inf  # in training
    high: float = math.inf
    empty_share: float = 0.0
    cycles: tuple[str, ...] = ()
    knots: tuple[float, ...] = ()  # values of z

    @abstractmethod
    def values(self, batch: Batch) -> np.ndarray:
        """NaN for empty cells."""

    def _read(self, batch: Batch, spelling: Spelling, option: str) -> np.ndarray:
        values = spelling.read(batch[self.name])
        if (unread := np.isinf(values)).any():
            raise ValueError(
                f"{batch.quote(self.name, unread.argmax())} is not {spelling}. Correct the cell, "
                f"or describe the file with {option}."
            )
        return values

    @property
    def nonzeros(self) -> int:
        return 1 + 3 * len(self.cycles)

    @property
    def width(self) -> int:
        return 1 + bool(self.empty_share) + sum(len(CYCLES[name].names) for name in self.cycles)

    @property
    def n_ramps(self) -> int:
        return max(len(self.knots) - 1, 0)

    def features(self, batch: Batch, dtype: str) -> np.ndarray:
        values = self.values(batch)
        empty = np.isnan(values)
        z = np.where(empty, 0, (values.astype(dtype) - float(self.mean)) / float(self.scale))
        blocks = [z, empty] if self.empty_share else [z]
        for cycle in map(CYCLES.__getitem__, self.cycles):
            blocks.append(cycle.table[cycle.level(whole_seconds(np.nan_to_num(values)))])
            blocks[-1][empty] = 0
        return np.column_stack(blocks)

    def feature_names(self) -> list[str]:
        cycles = [f"{self.name}: {cycle}{name}" for cycle in self.cycles for name in CYCLES[cycle].names]
        return [self.name, *[f"{self.name}={EMPTY}"] * bool(self.empty_share), *cycles]

    def with_knots(self, features: np.ndarray, weights: np.ndarray | None) -> Self:
        """`features` are this column's first two, on the training rows."""
        rows = features[:, 1] == 0 if self.empty_share else np.ones(len(features), bool)
        z, places = np.unique(features[rows, 0], return_inverse=True)
        if len(z) <= FEW_VALUES:
            return self
        counts = np.bincount(places, None if weights is None else weights[rows])
        knots = np.unique(np.quantile(z, QUANTILES, weights=counts, method="inverted_cdf"))
        return replace(self, knots=tuple(knots.tolist()) if len(knots) > 2 else ())

    def ramps(self, z: np.ndarray) -> np.ndarray:
        """Ramps by rows."""
        low, high, zero = (part[:, np.newaxis].astype(z.dtype) for part in self._ramp_bounds())
        return np.asarray((np.clip(z, low, high) - zero) / (high - low))

    def _ramp_bounds(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        low, high = np.array(self.knots[:-1]), np.array(self.knots[1:])
        return low, high, np.clip(0.0, low, high)

    def ramp_names(self) -> list[str]:
        ends = [f"{end:.4g}" if isinstance(end, float) else end for end in self._shown(np.array(self.knots))]
        return [f"{self.name}: from {low} to {high}" for low, high in pairwise(ends)]

    def _shown(self, z: np.ndarray) -> np.ndarray:
        """In the user's units."""
        return self.mean + self.scale * z

    def _parts(self, weights: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray], np.ndarray]:
        """What an empty cell adds to the scores, what each cycle's levels do, and the ramps' weights."""
        start, cycles = 1 + bool(self.empty_share), {}
        for name in self.cycles:
            table = CYCLES[name].table
            cycles[name] = table @ weights[start : (start := start + table.shape[1])]
        return weights[1:2] if self.empty_share else np.zeros_like(weights[:1]), cycles, weights[start:]

    def effects(self, weights: np.ndarray) -> list[Effect]:
        ends = (np.array([self.low, self.high]) - self.mean) / self.scale
        z = np.array(self.knots) if self.knots else np.where(np.isfinite(ends), ends, [-2, 2])
        empty, cycles, ramps = self._parts(weights)
        found = [Effect(self.name, self._shown(z), np.outer(z, weights[0]) + self.ramps(z).T @ ramps)]
        found += [Effect(f"{self.name}: {name}", CYCLES[name].levels, cycles[name]) for name in cycles]
        return found + [Effect(f"{self.name}: empty cell", [EMPTY], empty)] * bool(self.empty_share)

    def check(self, batch: Batch) -> None:
        values, margin = self.values(batch), max(self.high - self.low, self.scale) / 2
        filled, far = (~np.isnan(values)).sum(), (values < self.low - margin) | (values > self.high + margin)
        if not filled:
            super().check(batch)
        elif 2 * far.sum() > filled:
            low, high = self._shown((np.array([self.low, self.high]) - self.mean) / self.scale)
            span = f"{low:.6g} to {high:.6g}" if isinstance(low, float) else f"{low} to {high}"
            warnings.warn(
                f"{batch.quote(self.name, far.argmax())} is far outside training's range, {span}, as "
                f"{far.sum():,} of the column's {filled:,} values are. Has its unit changed?",
                stacklevel=1,
            )

    def _onnx_values(self, given: "Value", missing: Sequence[str]) -> tuple["Value", "Value"]:
        """The values, and which are empty. Dates and times come in seconds."""
        return given / float(DAY), given.apply("IsNaN")

    def onnx(self, graph: "Graph", weights: np.ndarray, missing: Sequence[str]) -> "Value":
        given = graph.input(self.name, float).apply("Unsqueeze", [1])
        values, is_empty = self._onnx_values(given, missing)
        empty, cycles, ramps = self._parts(weights)
        z = (values - float(self.mean)) / float(self.scale)
        scores = z @ weights[:1]
        if self.knots:
            low, high, zero = self._ramp_bounds()
            scores += ((z.apply("Max", low).apply("Min", high) - zero) / (high - low)) @ ramps
        if cycles:
            seconds = is_empty.apply("Where", 0.0, given) + float(ORIGIN)
            seconds = seconds.apply("Squeeze", [1]).astype(np.int64)
            for name, levels in cycles.items():
                scores += graph.apply("Gather", levels, CYCLES[name].level(seconds))
        return is_empty.apply("Where", empty, scores)


@dataclass(frozen=True)
class Number(Scalar):
    kind, treatment = "number", "standardised; an empty cell is flagged and counts as the mean"
    decimal: DecimalMark = "."
    unit: str = ""
    grouped: bool = False  # whether the other mark is known to set off thousands
    multiples: bool = False
    is_settled: bool = True  # whether training's cells showed the decimal mark

    def values(self, batch: Batch) -> np.ndarray:
        cells, mark = batch[self.name], GROUP_MARKS[self.decimal]
        if not self.grouped and (doubtful := fits_both_marks(cells, mark)).any():
            raise ValueError(
                f"{batch.quote(self.name, doubtful.argmax())} has a {mark!r}, unlike any in training. "
                "Pass --decimal . or --decimal , to say which is this file's decimal mark."
            )
        spelling = NumberSpelling(self.decimal, self.unit, self.multiples)
        values = self._read(batch, spelling, "--decimal or --missing")
        if self.unit == "%" and (bare := lacks_percent(cells, values)).any():
            raise ValueError(
                f"{batch.quote(self.name, bare.argmax())} lacks the unit '%' that this column has in "
                "training, so it may be a fraction. Write it as a percentage, such as 18% for 0.18."
            )
        return values

    def respelled(self, batch: Batch, options: ColumnOptions) -> Self:
        """A currency sign may be new. Other units might change the scale."""
        unit = self.unit or currency_of(batch[self.name])
        if options.decimal:
            return replace(self, unit=unit, decimal=options.decimal, grouped=True)
        return self if unit == self.unit else replace(self, unit=unit)

    def _onnx_values(self, given: "Value", missing: Sequence[str]) -> tuple["Value", "Value"]:
        is_empty = given.apply("IsNaN")
        for mark in filter(PLAIN_NUMBER.fullmatch, (mark.replace(self.decimal, ".") for mark in missing)):
            is_empty |= given.apply("Equal", float(mark))
        return given, is_empty


@dataclass(frozen=True)
class Date(Scalar):
    """Its values are the days since 1970."""

    kind, treatment = "date", "as numbers, with their hour, weekday and month"
    order: DateOrder | None = None
    serial: bool = False  # whether a number is a spreadsheet's count of days

    def _spelling(self, order: DateOrder | None) -> DateSpelling:
        middle = (self.low + self.high) / 2
        century = round(1970 + middle / 365.25) if math.isfinite(middle) else None
        return DateSpelling(order, century, self.serial)

    def values(self, batch: Batch) -> np.ndarray:
        return self._read(batch, self._spelling(self.order), "--date-order or --missing")

    def respelled(self, batch: Batch, options: ColumnOptions) -> Self:
        """Training's order holds, unless it does not fit and the cells have only one other reading."""
        cells = batch[self.name]
        if options.date_order:
            return replace(self, order=options.date_order)
        if not np.isinf(self._spelling(self.order).read(cells)).any():
            return self
        if not np.isinf(DateSpelling(serial=True).read(cells)).any():
            return replace(self, serial=True)
        readings: Any = {order: self._spelling(order).read(cells) for order in get_args(DateOrder)}
        fitting = {days.tobytes(): order for order, days in readings.items() if not np.isinf(days).any()}
        return replace(self, order=fitting.popitem()[1]) if len(fitting) == 1 else self

    def _shown(self, z: np.ndarray) -> np.ndarray:
        moments = np.rint(super()._shown(z) * DAY).astype("datetime64[s]")
        return moments if "hour" in self.cycles else moments.astype("datetime64[D]")


@dataclass(frozen=True)
class Time(Scalar):
    """A time of day, or a duration like 36:15:00. Its values are in days, and are shown in hours."""

    kind, treatment = "time", "as numbers, with their hour"

    def values(self, batch: Batch) -> np.ndarray:
        return self._read(batch, TimeSpelling(), "--missing")

    def _shown(self, z: np.ndarray) -> np.ndarray:
        return 24 * super()._shown(z)
