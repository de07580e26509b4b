"""The objective: constraint forms, penalties, shards of rows, and the bounds that certify a model."""
