"""Rows so few that NumPy certifies a model sooner than a kernel compiles."""
