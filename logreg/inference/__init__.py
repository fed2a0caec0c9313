"""Standard errors, tests and separation, for fits without a penalty."""
