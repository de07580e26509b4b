"""The command as whole processes: against liblinear-train on 500 MB of LIBSVM text, and each subcommand."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import dump_svmlight_file

import hingeline
from benchmarks.datasets import available, command_line, load
from benchmarks.measure import duration, fastest, megabytes, print_table
from benchmarks.objective import objective
from benchmarks.reading import customers, read, write_table

FILE_BYTES = 500_000_000
CACHE = Path(".benchmark-cache")
HINGELINE = [sys.executable, "-m", "hingeline"]
PENGUINS = Path(__file__).parents[1] / "examples/data/penguins.csv"
LIBLINEAR_SOLVERS = {"squared_hinge": "1", "hinge": "3"}  # its default, and its solver for the hinge


def run(*arguments: Any) -> tuple[float, int]:
    """A process's best time, and its peak resident bytes."""

    def once() -> int:
        # A child's peak starts at its parent's, so a small process in between starts the command.
        script = (
            "import resource, subprocess, sys; from subprocess import DEVNULL as no; "
            "subprocess.run(sys.argv[1:], stdout=no, stderr=no, check=True); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        command = [sys.executable, "-S", "-c", script, *map(str, arguments)]
        return int(subprocess.check_output(command)) * (1 if sys.platform == "darwin" else 1024)

    return fastest(once, budget=12, most=3)


def large_file(folder: Path | None, name: str) -> Path:
    """Copies of a set's rows, jittered, up to FILE_BYTES. It is kept, since writing it takes a minute."""
    path = CACHE / f"{available(folder, name)}-500MB.libsvm"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        X, y = load(folder, name, "times:2 sample:2000")
        dump_svmlight_file(X, y, sample := io.BytesIO())
        copies = round(FILE_BYTES / sample.tell() * X.shape[0] / len(load(folder, name).y))
        X, y = load(folder, name, f"times:{copies}")
        dump_svmlight_file(X, 2 * y - 1, str(path.with_suffix(".part")), zero_based=False)
        os.replace(path.with_suffix(".part"), path)
    return path


def race_rows(folder: Path | None, names: list[str], scratch: Path) -> Iterator[list[str]]:
    for name in names:
        path, model = large_file(folder, name), scratch / "model"
        X, y, _ = read(path)
        for loss, solver in LIBLINEAR_SOLVERS.items():
            ours, _ = run(
                *HINGELINE,
                "train",
                path,
                "-C",
                1,
                "--cv",
                0,
                "--loss",
                loss,
                "--no-fit-intercept",
                "-o",
                model,
            )
            our_objective = objective(X, y > 0, hingeline.load(model).coef_, loss=loss)
            theirs, _ = run("liblinear-train", "-q", "-s", solver, path, model)
            their_objective = objective(X, y > 0, np.loadtxt(model, skiprows=6)[None], loss=loss)
            times = [duration(ours), duration(theirs), f"{theirs / ours:.1f}x"]
            objectives = [f"{our_objective:.7g}", f"{their_objective:.7g}"]
            yield [f"{available(folder, name)}, {megabytes(path.stat().st_size)}", loss, *times, *objectives]


def command_rows(scratch: Path) -> Iterator[list[str]]:
    model, out = scratch / "model", scratch / "out"
    commands = {
        "`--help`": ["--help"],
        "`train --help`": ["train", "--help"],
        "`train` penguins.csv": ["train", PENGUINS, "--target", "species", "-o", model],
        "`evaluate` penguins.csv": ["evaluate", model, PENGUINS],
    }
    for rows in (300_000, 3_000_000):
        write_table(customers(rows), path := scratch / f"{rows}.csv")
        if rows == 300_000:
            commands[f"`train` {rows:,} rows of CSV"] = ["train", path, "--target", "label", "-o", model]
        commands[f"`predict` {rows:,} rows of CSV"] = ["predict", model, path, "-o", out]
        commands[f"`evaluate` {rows:,} rows of CSV"] = ["evaluate", model, path]
    for title, arguments in commands.items():
        seconds, peak = run(*HINGELINE, *arguments)
        yield [title, duration(seconds), megabytes(peak)]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--sets", nargs="*", default=["imdb"], help="what the large files are made of")
    parser.add_argument("--race-only", action="store_true")
    options = parser.parse_args()
    if options.sets and not shutil.which("liblinear-train"):
        parser.error("liblinear-train is missing. Debian has it in liblinear-tools.")
    with tempfile.TemporaryDirectory() as scratch:
        names = ["file", "loss", "Hingeline", "`liblinear-train`", "ratio", "our objective", "its objective"]
        print_table(names, race_rows(options.folder, options.sets, Path(scratch)))
        if not options.race_only:
            print_table(["command", "time", "peak memory"], command_rows(Path(scratch)))


if __name__ == "__main__":
    main()
