"""Data files in, models and their exports out."""
