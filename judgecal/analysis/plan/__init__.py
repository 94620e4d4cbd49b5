"""Sample-size planning: how many tasks, runs and labels an experiment needs."""
