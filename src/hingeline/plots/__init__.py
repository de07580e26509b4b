"""Pictures of a fitted model."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError('Plots and reports need Matplotlib: pip install "hingeline[plots]".', name="matplotlib")

from hingeline.plots.columns import effects
from hingeline.plots.ranking import curves
from hingeline.plots.regions import boundary
from hingeline.plots.training import convergence, path
from hingeline.plots.weights import features

__all__ = ["boundary", "convergence", "curves", "effects", "features", "path"]
