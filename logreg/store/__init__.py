"""The run folder: written atomically, and read back without running anything in it."""
