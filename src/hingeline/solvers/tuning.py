"""Every switch and tuned value of the exact solvers. They change how long a fit takes, never what it proves.

*Work* is counted in dense multiplications (``problem.row_work``), and a *pass* is the work of reading X once.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # The devices of docs/solvers.md. Read each only once it would apply: benchmarks/ablation.py watches.
    compression: bool = True
    feature_subset: bool = True
    moderation: bool = True
    heavy_columns: bool = True
    hand_over: bool = True
    interior: bool = True
    active_set_start: bool = True
    sample_start: bool = True
    working_set: bool = True
    blocking: bool = True
    cholesky: bool = True
    gram_updates: bool = True
    float32_gram: bool = True
    packed_rows: bool = True
    jacobi: bool = True  # it still serves where no other preconditioner can
    block_jacobi: bool = True
    woodbury: bool = True
    finite_newton: bool = True
    shrinking: bool = True
    first_sweep_sample: bool = True
    second_look: bool = True
    hot_rows: bool = True
    panels: bool = True
    rival_lists: bool = True
    shared_sweeps: bool = True
    momentum: bool = True
    averaging: bool = True
    joint_step: bool = True
    rescaling: bool = True

    # Every fit
    most_iterations: int = 10_000  # steps or rounds, where ``max_iter`` is None
    least_progress: float = 0.02  # of the gap or the bound: a certificate that gains less counts as idle
    step_overhead: float = 600_000  # work: the Python around one Newton step
    matrix_budget: int = 2**23  # numbers in the square matrices of one kind: 64 MB
    path_growth: float = 4.0  # of the multipliers between two Cs, at most: a longer step cannot be predicted
    near_bound: float = 2.0  # times ``max_norm``: a longer unbounded model is a worse start than zero
    # Outlying cells' size and the spread within a column, in turn: a later pair is more exact, but slower
    moderations: tuple[tuple[float, float], ...] = (1e6, 1.0), (1e5, 1e3), (1e8, 1.0)
    moderated_share: float = 0.6  # of ``tol``, for the moderated problem; the rest is for the way back

    # The choice of solver
    expected_sweeps: float = 15.0  # of coordinate ascent, on separable classes
    expected_l1_sweeps: float = 60.0  # likewise, under pure L1
    overlap_sweeps: float = 5.0  # more for each unit of C u |x|^2, where classes overlap
    scattered_sweep: float = 3.0  # times the cost, where X is a frame: every sweep copies the rows anew
    listed_rivals: int = 10  # classes for which a row stays listed, however many there are
    poor_preconditioning: float = 20  # times the CG iterations, on sparse data if coupled or without L2
    shortest_trial: float = 0.2  # of Newton's work: before that, coordinate ascent's rate means little
    longest_trial: float = 2.0  # of Newton's work: bounds what a wrong choice costs
    useless_gap: float = 0.999  # a model with this gap is a worse start for Newton than zero is

    # The interior-point method
    quick_interior_step: float = 1.5e6  # work: with cheaper steps than this, it is the first choice
    small_entries: int = 250_000  # of X, and of rows by classes: with more, no step is that cheap
    interior_budget: int = 2**24  # numbers in its square matrices, and in its copy of X: 128 MB
    usual_interior_steps: int = 15
    newton_overrun: float = 8  # times its estimate: what Newton-CG costs under L1 or a hard margin
    later_interior: float = 2.0  # times the work of an earlier stage that needed it
    interior_steps: int = 150  # at most
    interior_patience: int = 8  # steps in a row that get nowhere
    guesses: int = 15  # at the active set, at most, before the path is followed
    crossover_gap: float = 1e-2  # from here on, the path tends to show which constraints are tight
    crossover_retry: float = 0.03  # of the gap at a failed try, for the next
    crossover_guesses: int = 3  # in one try, at most
    inexact_gap: float = 1e-11  # from here on, the path's own point will do

    # The subset of features under L1
    subset_fewest: int = 500  # features at first: fewer save nothing
    subset_per_row: float = 0.5  # features at first: an optimum needs at most one per row
    subset_saving: float = 3  # times as many features must X have, to pay for the copy
    subset_l2: float = 0.1  # L2's share: with more, coordinate ascent needs no help
    subset_nearly: float = 0.8  # of L1's threshold: a feature with such a gradient may be needed next
    subset_tol: float = 0.02  # the subset's gap while many features are missing
    subset_missing: float = 0.1  # of the subset's size: that is many

    # Newton: sigma and the subproblems
    first_curvature: float = 30  # of one row over the penalty's, at most: more would drown the penalty
    damping: float = 1e-9  # of one row's curvature: enough for a singular Hessian, too little to slow a step
    subproblem_solved: float = 0.1  # a step's gain over the multiplier update's: from here, the update pays
    subproblem_steps: int = 300  # at most
    sigma_growth: float = 2.0  # per update: faster growth costs more steps than it saves
    easy_growth: float = 3.0  # likewise, after an easy subproblem
    easy_steps: int = 2  # at most, in an easy subproblem
    sigma_relaxation: float = 0.1  # the factor on sigma once it magnifies rounding errors
    screening_safety: float = 3.0  # the screening radius over z's expected move
    nearly_done: float = 0.02  # of the objective: a step that gains more is not the last
    passes_per_certificate: float = 12  # of work between two certificates, so that they cost little
    witness_growth: float = 30  # of the multipliers under a hard margin, between two looks for a witness
    stuck_after: int = 2  # idle certificates before sigma falls
    newton_patience: int = 40  # idle certificates before the fit ends

    # Newton: the start on a sample
    sample_rows_per_feature: int = 15  # enough to give the model's direction
    sample_fewest: int = 1500  # rows: fewer save nothing
    sample_strides: tuple[int, int] = 4, 32  # a denser sample saves too little, a sparser one predicts poorly
    sample_solved: float = 0.05  # of the objective: a smaller gain is not worth a step on the sample
    sample_steps: int = 10  # at most, once the sample is outgrown
    sample_gap: float = 0.003  # a smaller gap is lost in the sample's error
    sample_band: float = 8.0  # sample errors: free constraints in a narrower band would be displaced
    sample_radius: float = 6.0  # sample errors: the first screening radius on all rows

    # Newton: the linear systems
    float32_features: int = 32  # with fewer, copying the rows costs more than multiplying them
    float32_curvature: float = 1e5  # the loss's over the penalty's, up to which rounding leaves that visible
    float32_outgrown: float = 4  # times that: sigma has grown so much that old rounding errors must go
    cg_accuracy: tuple[float, float] = 0.3, 0.1  # of the gradient, with more terms than weights or fewer
    cg_iterations: int = 300  # at most, in one solve
    cg_unfinished: int = 10  # times its iterations: the price of a solve that was cut off
    packed_entries: tuple[float, float] = 2**19, 2**25  # too many for the cache, but at most 128 MB
    block_jacobi_sample: int = 5  # terms per feature: enough for the shape of a Gram matrix
    preconditioner_fading: float = 0.95  # per solve: a kind that did badly gets another chance in time

    # Finite Newton
    working_set_passes: float = 15  # what the general method spends on listing and pruning constraints
    finite_float32_tol: float = 1e-6  # the least gap for which float32 predicts the gradient well enough
    finite_l1_rows: int = 10  # per weight: with fewer, the Gram matrices are too near singular for L1
    finite_overshoot: float = 1.2  # the slope's rise over the decrement, up to which L1 takes the full step
    finite_steps: int = 25  # at most: nearly separable classes need sigma to rise gradually

    # Coordinate ascent: the intercept and L1
    bias_share: float = 0.04  # the intercept's feature, squared, over a row: more overshoots, less creeps
    coupled_bias_share: float = 0.01  # likewise, where a step moves two intercepts
    heavy_share: float = 0.01  # likewise, for each whitened heavy column
    bias_for_small_C: float = 10  # margins by which one-sided multipliers would move it in a sweep
    farthest_drift: float = 0.3  # margins: an intercept that has gone farther needs the dropped rows
    l1_relaxation: float = 0.6  # of a row's norm, as L1 holds most weights at zero; over a half is safe
    proximal_hinge: float = 0.1  # the least curvature, in l1 * |x| / delta: less circles, more creeps
    proximal_squared: float = 0.17  # likewise, for the squared hinge

    # Coordinate ascent: which constraints are listed
    first_rivals: int = 3  # classes that each row meets before any evaluation has shown which matter
    first_stride: int = 8  # likewise, a small class meets one in this many of the other rows
    first_goal: float = 0.3  # the gap at which such a sample has told enough
    fewest_newcomers: int = 100  # rows: the worst violators tend to settle the others
    shrinking_caution: float = 2.5  # a sweep's radius over the last one's typical correction
    narrowest_radius: float = 0.01  # margins: a round's list, if the last one missed nothing
    widest_radius: float = 0.3  # margins: and if it missed much
    beyond_missed: float = 0.003  # of the gap that the last list missed: a smaller one is not worth reaching
    beyond_cut_list: float = 0.02  # likewise, if this list leaves out violators too
    second_look_distance: float = 30  # times a round's goal: dropped rivals return while it costs little
    full_list_every: int = 5  # idle rounds: an intercept on the move needs rows that look settled
    round_patience: int = 50  # idle rounds before the fit ends

    # Coordinate ascent: a round
    coupled_aim: float = 0.85  # of tol: one more sweep is cheaper than a certificate that just fails
    round_passes: int = 40  # of work at most, so that a wrong list is noticed
    round_calls: int = 300  # to the kernel at most, likewise
    round_ending: float = 0.7  # of that work: from here on, momentum has no time to settle
    call_work: float = 4e6  # for which short lists are swept between two visits to Python
    call_overhead: float = 1e5  # work: one such visit
    sizing_sweeps: int = 3  # the objective's size is read off these, before rows drop out at the cap
    panel_work: float = 4  # a visit to a panel over a visit to one output
    panel_gap: float = 2e-5  # float32 weights do not get the gap much below this
    shared_sweep_copies: int = 5  # of the model: a cheaper sweep is not worth sharing
    long_sweep: float = 2e6  # work from which looking for hot rows after each sweep pays
    hot_share: float = 0.12  # of the rows: with more above the typical correction, none stands out
    coupled_hot_share: float = 0.3  # likewise, where any of a row's rivals may make it hot
    hot_sweeps: int = 8  # over the hot rows, after each full one
    hot_budget: float = 0.75  # full sweeps: their work at most
    rescaling_share: float = 0.6  # of the round's goal, that rescaling the model may cost
    most_rescaling: float = 0.01  # of the model: the estimate of that cost is linear

    # Coordinate ascent: slow rounds
    plain_sweeps: int = 12  # before momentum or averaging: most rounds end sooner
    coupled_delay: int = 2  # times as many before momentum, as the rivals settle slowly
    fewest_averaged: int = 10  # sweeps: fewer do not circle the optimum
    momentum_interval: int = 3  # sweeps, which settle what the last extrapolation disturbed
    momentum_inertia: int = 3  # Nesterov's share of the last move is count / (count + this)
    momentum_restart: float = 3.0  # times the least gap: the momentum has overshot
    momentum_near: float = 10.0  # times the goal: extrapolation pauses here
    momentum_pause: int = 4  # sweeps, after which it resumes unless they have cut the gap
    momentum_nearer: float = 0.6  # to this share
    joint_interval: int = 10  # passes between joint steps, at least
    joint_share: float = 0.5  # of the work since the last one, for the next
    joint_distance: float = 3  # times the round's goal: from any nearer, the sweeps will soon get there
    joint_sizes: tuple[int, ...] = 1000, 700, 500, 350, 250, 170, 120, 80, 50  # constraints
    joint_entries: int = 2**22  # in the copy of their rows: 32 MB
    joint_prominence: float = 0.5  # their least share of the round's squared moves

    # Panels of labels
    label_overlap_sweeps: tuple[float, float] = 100, 20  # per root of C u |x|^2: hinge, and squared hinge
    label_heaviest: float = 4.0  # a row's squared length over its light columns': beyond, panels creep
    label_bias_share: float = 0.08  # as ``bias_share``; a rare label's few support rows need more
    label_sample: tuple[int, int] = 1, 500  # other rows in the first list: per tagged row, and more
    label_newcomers: tuple[int, int] = 2, 500  # in a later list, at most: per support row, and more
    label_radius: float = 0.03  # margins, times the root of the gap: rows this near are listed
    label_cut: float = 0.005  # a round aims at this share of the last gap, as its list is not yet right
    label_aim: tuple[float, float] = 0.7, 4.0  # times tol; the latter for a squared hinge with intercept
    label_widening: float = 0.3  # times tol: aiming past the hinge's margin costs less than tiny violations
    label_full_round: int = 3  # times ``round_passes``, for a list of all rows, which cannot be wrong
    label_trial: int = 60  # sweeps over all rows, before a panel may be found too slow
    label_rounds: int = 500  # at most, where ``max_iter`` is None
