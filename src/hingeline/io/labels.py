"""Labels as a file spells them, and the classes that they stand for."""

import re
from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hingeline.io.limits import check_classes, check_labels
from hingeline.io.names import PLAIN_NUMBER, Matcher, listing, slips

_INTEGER = re.compile(r"([+-]?(?:0|[1-9]\d{0,14}))([.,]00?)?", re.ASCII)


class Coded(NamedTuple):
    """A column of texts: the different ones, and each row's position among them, or -1 for an empty cell.

    With `indptr`, row n has any number of texts: those of `codes[indptr[n] : indptr[n + 1]]`.
    """

    texts: list[str]
    codes: np.ndarray
    indptr: np.ndarray | None = None

    def several(self) -> "Coded":
        if self.indptr is not None:
            return self
        return Coded(self.texts, self.codes[self.codes >= 0], np.append(0, np.cumsum(self.codes >= 0)))

    def single(self) -> "Coded":
        """Each row's first text."""
        if self.indptr is None:
            return self
        return Coded(
            self.texts, np.append(self.codes, -1)[np.where(np.diff(self.indptr), self.indptr[:-1], -1)]
        )

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        sizes = np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]
        for text, size in zip(self.texts, sizes.tolist(), strict=True):
            if size:
                counts[text] += size
        return counts

    def part(self, rows: slice | np.ndarray) -> "Coded":
        if self.indptr is None:
            return Coded(self.texts, self.codes[rows])
        part = _matrix(self.codes, self.indptr, len(self.texts))[rows]
        return Coded(self.texts, part.indices, part.indptr)

    def spread(self, values: Any, empty: Any) -> np.ndarray:
        """Each row's value, given one for every text and one for empty cells."""
        return np.append(values, empty)[self.codes]


class Labels:
    """The classes in an estimator's order: `values` for it, and `names` for people."""

    def __init__(self, values: np.ndarray, names: list[str]) -> None:
        order = np.argsort(values)
        self.values, self.names = values[order], [names[index] for index in order]

    @classmethod
    def from_texts(cls, counts: Counter[str], source: str, exact: bool = False) -> "Labels":
        """Each spelling is a class. Integers become numbers, so that +1 is positive and 9 precedes 10."""
        _check(counts, source)
        if not exact and (found := slips(counts)):
            rare, usual = next(iter(found.items()))
            raise ValueError(
                f"{source} has {usual!r} on {counts[usual]:,} rows and {rare!r} on {counts[rare]:,}. "
                "Correct the spelling, or pass --exact-labels if they are different classes."
            )
        return cls._named(list(counts))

    @classmethod
    def from_tags(cls, counts: Counter[str], source: str) -> "Labels":
        """Of multilabel data, where rare labels are the rule. Each spelling is a label."""
        check_labels(len(counts), source)
        if not counts:
            raise ValueError(f"{source} has no rows with a label.")
        return cls._named(list(counts))

    @classmethod
    def _named(cls, names: list[str]) -> "Labels":
        integers = {int(match[1]): name for name in names if (match := _INTEGER.fullmatch(name))}
        return cls(np.array(list(integers) if len(integers) == len(names) else names), names)

    @classmethod
    def from_numbers(cls, counts: Counter[str], source: str) -> "Labels":
        """Each value is a class, named as it is first spelled."""
        _check(counts, source)
        spellings = {float(name): name for name in reversed(counts)}
        names = list(spellings.values())
        is_whole = all(value.is_integer() and abs(value) < 2**53 for value in spellings)
        return cls(np.array(list(map(int, spellings)) if is_whole else names), names)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.names)

    def indices(self, column: Coded) -> np.ndarray:
        """Each row's class, or -1 if its label is unknown or missing."""
        return column.spread(self._matcher.indices(column.texts), -1)

    def matrix(self, column: Coded) -> csr_array:
        """Rows by labels, 1 where the row has the label. Unknown labels are left out."""
        texts, codes, indptr = column.several()
        found = self._matcher.indices(texts)[codes]
        Y = _matrix(found[found >= 0], np.append(0, np.cumsum(found >= 0))[indptr], len(self.names))
        Y.sum_duplicates()  # of booleans
        return Y.astype(np.int8)

    def unknown(self, column: Coded) -> np.ndarray:
        """Each row's count of the different labels that `matrix` leaves out."""
        texts, codes, indptr = column.several()
        others = _matrix(codes, indptr, len(texts))[:, self._matcher.indices(texts) < 0]
        others.sum_duplicates()
        return np.diff(others.indptr)

    def spelling(self) -> dict[Any, str]:
        """The classes that `str` would not spell as the file does."""
        pairs = zip(self.values.tolist(), self.names, strict=True)
        return {value: name for value, name in pairs if str(value) != name}


def _matrix(indices: np.ndarray, indptr: Any, width: int) -> csr_array:
    parts = np.ones(len(indices), bool), indices.astype(np.int32), indptr.astype(np.int32)
    return csr_array(parts, (len(indptr) - 1, width))


def _check(counts: Counter[str], source: str) -> None:
    check_classes(len(counts), source)
    if len(counts) < 2:
        found = f"only the label {listing(counts)}" if counts else "no rows with a label"
        raise ValueError(f"{source} has {found}. Training needs at least two classes.")
    lone = [name for name, count in counts.items() if count == 1]
    has_fractions = any("." in name for name in lone)
    if len(lone) > (5 if has_fractions else 20) and 3 * len(lone) > len(counts):
        is_numeric = all(PLAIN_NUMBER.fullmatch(name.replace(",", ".")) for name in lone)
        if is_numeric or 2 * len(lone) > counts.total():
            raise ValueError(
                f"{source} looks like a continuous measurement or an identifier, not like classes: "
                f"{len(lone):,} of its {len(counts):,} labels occur once, such as {listing(lone[:3])}."
            )
