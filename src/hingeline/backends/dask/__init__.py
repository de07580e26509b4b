"""Shards that Dask partitions become: in worker processes or in this one, in memory or on disk."""
