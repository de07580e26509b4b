"""The solvers, the choice between them, and the loop that runs them."""
