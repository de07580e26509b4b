"""Seeded random problems, with every option and dirty numbers, and a check of each claim that a fit makes."""
