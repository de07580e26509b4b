"""Benchmarks. Each script runs as `python -m benchmarks.NAME [DATA_FOLDER]` and prints Markdown tables."""

import os

# These two can hold OpenBLAS to slower kernels, and it reads them once, on loading.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
