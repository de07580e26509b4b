"""Tables: read them in batches, decide what each column means, and turn them into features."""
