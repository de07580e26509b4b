import errno
import importlib.util
import logging
import subprocess
import sys
import threading

import numba
import pytest
from numba.core.caching import CacheImpl, IndexDataCacheFile

from hingeline import jit

SOURCE = "from hingeline.jit import lean_kernel\n\n@lean_kernel\ndef double(x):\n    return 2 * x\n"


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Gives the kernel as a new process would have it: nothing in memory, and the cache as it was left."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (file := tmp_path / "sample.py").write_text(SOURCE)

    def imported():
        module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("sample", file))
        monkeypatch.setitem(sys.modules, "sample", module)
        module.__spec__.loader.exec_module(module)
        return module.double

    return imported


def compiles(kernel, argument):
    assert kernel(argument) == 2 * argument
    return bool(kernel.stats.cache_misses)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("length", [0, 40])
def test_a_file_cut_short_is_compiled_again_once(fresh_kernel, tmp_path, suffix, length):
    assert compiles(fresh_kernel(), 1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:length])
    assert [compiles(fresh_kernel(), 1) for _ in range(2)] == [True, False]


def test_a_full_disk_leaves_no_wrong_code_behind(fresh_kernel, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert compiles(fresh_kernel(), 1)
    next(tmp_path.rglob("*.nbi")).unlink()  # the integers' code stays, under the name that floats get next
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full)
    assert [compiles(fresh_kernel(), 0.25) for _ in range(2)] == [True, True]


def test_kernels_run_with_nowhere_to_cache(fresh_kernel, monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert [compiles(fresh_kernel(), 1) for _ in range(2)] == [True, True]


def test_only_a_real_compile_is_logged(fresh_kernel, caplog):
    with caplog.at_level(logging.INFO, "hingeline.jit"):
        fresh_kernel()(1), fresh_kernel()(1)
    assert caplog.messages == ["Compiling sample.double"]


def test_the_clock_stands_still_while_another_thread_compiles(fresh_kernel):
    readings = []

    class Reader(numba.core.event.Listener):
        def on_start(self, _):
            thread = threading.Thread(target=lambda: readings.append(jit.clock()))
            thread.start()
            thread.join()

        on_end = on_start

    kernel, before = fresh_kernel(), jit.clock()
    with numba.core.event.install_listener("numba:compile", Reader()):
        kernel(1)
    assert before < readings[0] == readings[-1] < jit.clock()


@pytest.mark.parametrize("statement", ["from hingeline.a import X", "from hingeline import (\n    a,\n)"])
def test_a_constant_imported_through_other_files_changes_the_name(tmp_path, monkeypatch, statement):
    monkeypatch.setattr(jit, "_ROOT", tmp_path)
    (package := tmp_path / "hingeline").mkdir()
    (package / "kernels.py").write_text(statement)
    (package / "a.py").write_text("from hingeline.b import X")
    names = set()
    for value in (1, 2):
        (package / "b.py").write_text(f"X = {value}")
        names.add(jit._fingerprint.__wrapped__(package / "kernels.py"))
    assert len(names) == 2


def test_processes_that_start_together_compile_once(tmp_path):
    (tmp_path / "sample.py").write_text(SOURCE)
    script = (
        "from sample import double; double.targetctx.refresh(); print(flush=True); input(); "
        "double(1); print(len(double.stats.cache_misses))"
    )
    command, pipe = [sys.executable, "-c", script], subprocess.PIPE
    processes = [subprocess.Popen(command, cwd=tmp_path, stdin=pipe, stdout=pipe) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()
    assert sorted(int(process.communicate()[0]) for process in processes) == [0, 1]
