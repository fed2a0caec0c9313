"""One module for each value of `data.adapter`, each with a `load` that is an `Adapter`."""
