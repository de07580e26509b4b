"""When no multiplier lies strictly inside its box, a whole interval of intercepts is optimal."""

import numpy as np

from hingeline.problem.certificate import Certificate


def centre_intercepts(certificate: Certificate) -> None:
    """Move each such intercept to the middle of its interval, so that it does not depend on the solver."""
    problem, blocks = certificate.problem, certificate.at_bounds.copy()
    if problem.form.coupled or not problem.form.bias or not blocks.any():
        return
    model, outputs = certificate.model.copy(), blocks.nonzero()[0]
    problem.evaluate(model, outputs)
    lowest, negated_highest = problem.rows.intercept_range(outputs).values
    move = (lowest - negated_highest) / 2
    model[outputs, -1] += np.where(np.isfinite(move), move, 0.0)
    certificate.update(model, blocks)
