"""The two trainers. Each takes examples and an objective, and reports `Progress` as it goes."""
