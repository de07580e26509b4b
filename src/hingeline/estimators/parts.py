"""One view of every model, whether it was trained on a table, a LIBSVM file or an array."""

from typing import TYPE_CHECKING, Any, NamedTuple

from hingeline.metrics import Scorecard

if TYPE_CHECKING:
    from hingeline.tables.encoder import Encoder

_GUESSING_AUC, _RARELY_F1 = 0.56, 0.15

# How the rows behind ``held_out_`` were split, by its word for it.
SPLITS = {
    "shuffled": "shuffled",
    "copies": "shuffled, with copies of a row together",
    "groups": "with each group together",
    "time": "each predicted from earlier rows",
    "given": "as given",
}


def advice(result: dict[str, Any], loss: str) -> str | None:
    """What to say of figures that show a model to be of little use. `positive` is a class's name."""
    if result["auc"] is None:
        return None
    if result["auc"] < _GUESSING_AUC:
        remedy = " On imbalanced classes, try --loss squared_hinge." if loss == "hinge" else ""
        return f"The model ranks the rows hardly better than guessing does.{remedy}"
    if result["positive"] is not None and (result["f1"] or 0) < _RARELY_F1 and not result["threshold"]:
        return (
            f"The model ranks {result['positive']!r} better than chance, but rarely predicts it. "
            "To catch more of it, at the price of false alarms, train with --threshold f1."
        )
    return None


class Parts(NamedTuple):
    estimator: Any  # the linear model, with `coef_`
    encoder: "Encoder | None"  # what turns a table into its features
    feature_names: list[str] | None
    class_names: list[str]  # `classes_`, as the training file spelled them

    @property
    def is_multilabel(self) -> bool:
        return hasattr(self.estimator, "label_matrix")

    def scorecard(self) -> Scorecard:
        """An empty one, which goes by the model's threshold and by the class that was rarer in training."""
        positive = getattr(self.estimator, "held_out_", {}).get("positive")
        return Scorecard(self.class_names, getattr(self.estimator, "threshold_", 0.0), positive)


def parts(model: Any) -> Parts:
    encoder = getattr(model, "encoder_", None)
    estimator = model if encoder is None else model.estimator_
    if encoder is not None:
        features = encoder.feature_names()
    else:
        features = list(model.feature_names_in_) if hasattr(model, "feature_names_in_") else None
    spelling = getattr(estimator, "label_spelling_", {})
    classes = [spelling.get(value, str(value)) for value in estimator.classes_.tolist()]
    return Parts(estimator, encoder, features, classes)
