"""The steps of one experiment: prepare, fit, assess and save; and the finished run."""
