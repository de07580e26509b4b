"""Match labels, categories and column names as people spell them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np

PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
_ZERO_DECIMALS = re.compile(r",00?$")

# A second spelling of a word is taken for a slip if the usual one is this many times as common.
SLIP_RATIO = 5

_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


def plain(text: str) -> str:
    """`text` in lower case, without typographic forms of letters, quotes and dashes."""
    return (text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)).lower()


def folded(text: str) -> str:
    """`text` without what a slip changes: letter case and width, spacing, a final period."""
    words = plain(text).replace("_", " ").split()
    return " ".join(words).removesuffix(".") or text


def loose(text: str) -> Hashable:
    """What different spellings of one value share. `1`, `+1`, `1.0` and `1,0` are one value."""
    number = _ZERO_DECIMALS.sub("", text) if "," in text else text
    return Decimal(number) if PLAIN_NUMBER.fullmatch(number) else folded(text)


def slips(counts: Counter[str]) -> dict[str, str]:
    """Each rare spelling of a word, with the usual one."""
    usual: dict[str, str] = {}
    pairs = ((name, usual.setdefault(folded(name), name)) for name, _ in counts.most_common())
    return {name: twin for name, twin in pairs if counts[name] * SLIP_RATIO <= counts[twin]}


def marks_of(name: str, marks: Sequence[str]) -> tuple[str, ...]:
    """The marks of an empty cell that apply to one column."""
    pairs = (mark.partition("=") for mark in marks)
    return (*marks, *(mark for column, is_pair, mark in pairs if is_pair and folded(column) == folded(name)))


def listing(names: Iterable[str], most: int = 20) -> str:
    """Names for a message."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name[:60]) for name in names[:most]) + more


class Matcher:
    """Finds a text among names: the name spelled the same, or else the first with the same `key`."""

    def __init__(self, names: Sequence[str], key: Callable[[str], Hashable] = loose) -> None:
        self.names, self.key = names, key
        self._exact = {name: index for index, name in enumerate(names)}

    @cached_property
    def _similar(self) -> dict[Hashable, int]:
        return {self.key(name): index for name, index in reversed(self._exact.items())}

    def index(self, text: str) -> int:
        """The matching name's position, or -1."""
        return self._exact[text] if text in self._exact else self._similar.get(self.key(text), -1)

    def indices(self, texts: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self.index, texts), np.intp)
