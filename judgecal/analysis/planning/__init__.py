"""How many tasks, runs and labels an experiment needs."""
