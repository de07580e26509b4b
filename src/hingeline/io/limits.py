"""What the readers accept. docs/files.md states these; input past them is refused before it is stored."""

MAX_FEATURES = 100_000_000
MAX_CLASSES = 10_000
MAX_LABELS = 10_000_000  # of multilabel data, whose weights are sparse; public sets reach 3 million
MAX_WEIGHTS = 1_000_000_000  # features times classes: 8 GB for one copy of the model
MAX_CATEGORIES = 1_000_000  # in one column
MAX_LINE_BYTES = 1 << 30


def check_classes(count: int, source: str) -> None:
    if count > MAX_CLASSES:
        raise ValueError(f"{source} has more than {MAX_CLASSES:,} different labels, the limit on classes.")


def check_labels(count: int, source: str) -> None:
    if count > MAX_LABELS:
        raise ValueError(f"{source} has more than {MAX_LABELS:,} different labels, the limit on labels.")


def check_model_size(features: int, classes: int) -> None:
    if features > MAX_FEATURES:
        raise ValueError(f"The data has {features:,} features; the limit is {MAX_FEATURES:,}.")
    if features * classes > MAX_WEIGHTS:
        raise ValueError(
            f"{features:,} features times {classes:,} classes is past the limit of {MAX_WEIGHTS:,} weights."
        )
