"""Grading outputs with judges. This is the only code that calls a model."""
