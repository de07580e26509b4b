"""Hingeline against its peers. `benchmarks.race` runs the race; `benchmarks.race.publish` writes it up."""
