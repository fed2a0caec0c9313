"""The exact solver: the optimum of the objective, with a proof that it was reached."""
