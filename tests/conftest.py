"""Settings of the whole test run."""

import os
import signal

import pytest


def pytest_configure():
    # A run started in the background inherits SIGINT as ignored, which the Ctrl-C tests cannot work with.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_sessionfinish(session):
    """Where HINGELINE_NO_SKIPS is set, as in CI, a test that lacks a tool fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if not (os.environ.get("HINGELINE_NO_SKIPS") and reporter):
        return
    # scikit-learn skips its own check of the Array API unless SciPy was imported in that mode.
    skipped = [report for report in reporter.stats.get("skipped", []) if "array_api" not in report.nodeid]
    for report in skipped:
        reporter.write_line(f"\nFAILED by skipping {report.nodeid}: {report.longrepr[-1]}", red=True)
    if skipped:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
