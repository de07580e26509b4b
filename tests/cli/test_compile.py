"""`hingeline compile`. Its full run takes minutes, and is left to benchmarks/precompiled.py."""

import logging
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
from typer.testing import CliRunner

from hingeline.cli import app, precompiling
from hingeline.cli.compile import noting_compiles
from hingeline.matrix import as_matrix, kernels

# In a process of its own, where no other test has used a kernel.
_PLAN_AGAINST_USE = """
import pkgutil, hingeline
from benchmarks.precompiled import documented_calls
from hingeline.cli.precompiling import KERNELS, REHEARSALS, rehearsed, storages, with_storage

seen = set().union(*map(rehearsed, REHEARSALS))
planned = seen.union(*(with_storage(seen, storage) for storage in storages()))
for module in pkgutil.walk_packages(hingeline.__path__, "hingeline."):
    if "_kernel\\n" in open(module.module_finder.find_spec(module.name).origin).read():
        __import__(module.name)
unreached = {name for _, name in KERNELS.keys() - {key for key, _ in planned}}
assert unreached <= {"to_slopes", "step_together"}, unreached  # only other kernels call these two
assert not (missed := rehearsed(lambda: documented_calls(every=7)) - planned), missed
"""


def test_the_plan_reaches_every_kernel_and_covers_the_documented_calls():
    subprocess.run([sys.executable, "-c", _PLAN_AGAINST_USE], check=True, cwd=Path(__file__).parents[2])


def test_the_command_compiles_a_rehearsed_kernel_for_every_storage(monkeypatch):
    def rehearse(_):
        matrix = as_matrix(np.eye(2))
        signature = tuple(map(numba.typeof, (matrix.storage, 0, np.empty(2))))
        return {((kernels.__name__, "squared_norms"), signature)}

    monkeypatch.setattr(precompiling, "rehearsed", rehearse)
    result = CliRunner().invoke(app, ["compile", "--n-jobs", "1"])
    assert result.stdout == "7 kernels are ready.\n"
    ready = {signature[0] for signature in kernels.squared_norms.signatures}
    assert len(ready & {*precompiling.storages()}) >= 6  # the seventh was only said to be rehearsed


def test_a_command_says_once_that_it_is_compiling(capsys):
    with noting_compiles():
        for _ in range(2):
            logging.getLogger("hingeline.jit").info("Compiling")
    assert capsys.readouterr().err.count("hingeline compile") == 1
