"""The race's results on disk."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

DEFAULT_PATH = Path(".benchmark-cache/race.json")
PACKAGES = ("numpy", "scipy", "numba", "scikit-learn", "liblinear-multicore", "snapml", "rehline", "cyanure")


def read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text()) if path.exists() else {"groups": {}}


def write(path: Path, results: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps(results | {"machine": _machine()}, indent=1))
    draft.replace(path)


def _machine() -> dict[str, Any]:
    processors = Path("/proc/cpuinfo")
    model = processors.exists() and re.search(r"model name\s*: (.*)", processors.read_text())
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": os.cpu_count(),
        "versions": {"Python": platform.python_version()} | {name: version(name) for name in PACKAGES},
    }
