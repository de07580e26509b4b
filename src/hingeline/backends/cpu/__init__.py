"""Rows in shards, and the compiled kernels that work on one shard. Threads or Dask distribute them."""
