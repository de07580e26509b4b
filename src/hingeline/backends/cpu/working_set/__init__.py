"""Newton's working set on one shard."""
