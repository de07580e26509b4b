"""A new process from its start to its first model, with an empty cache, against LinearSVC's."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.datasets import BUILT_IN, available, command_line, load
from benchmarks.measure import duration, print_table, timed

SETS = [
    ("iris", "raw"),
    ("breast_cancer", "raw"),
    ("spam", "sample:200"),
    ("letter", "raw"),
    ("letter", "standardised"),
    ("imdb", "raw"),
    ("news20", "raw"),
]
_PROGRAM = """
import pickle, sys
from {module} import {estimator}
with open(sys.argv[1], "rb") as file:
    {estimator}().fit(*pickle.load(file))
"""


def _process(module: str, estimator: str, data: Path, cache: Path) -> float:
    program = _PROGRAM.format(module=module, estimator=estimator)
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-W", "ignore", "-c", program, str(data)]
    return timed(lambda: subprocess.run(command, env=environment, check=True))[0]


def _row(folder: Path | None, name: str, prepare: str, repeats: int) -> list[str]:
    name = name if name in BUILT_IN else available(folder, name)
    with tempfile.TemporaryDirectory() as scratch:
        data, caches = Path(scratch, "data"), [Path(scratch, str(number)) for number in range(repeats)]
        data.write_bytes(pickle.dumps(tuple(load(folder, name, prepare))))
        peer = min(_process("sklearn.svm", "LinearSVC", data, cache) for cache in caches)
        first = min(_process("hingeline", "LinearSVM", data, cache) for cache in caches)
        second = _process("hingeline", "LinearSVM", data, caches[0])
    return [f"{name}, {prepare}", *map(duration, (peer, first, second)), f"{first / peer:.2f}x"]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--only", nargs="*", default=[name for name, _ in SETS])
    options = parser.parse_args()
    print_table(
        ["set", "LinearSVC", "empty cache", "full cache", "empty cache / LinearSVC"],
        (_row(options.folder, *each, options.repeats) for each in SETS if each[0] in options.only),
    )


if __name__ == "__main__":
    main()
