"""A primal-dual interior-point method in plain NumPy, for problems whose normal equations are affordable."""
