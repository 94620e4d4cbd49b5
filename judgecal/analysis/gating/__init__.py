"""A policy, written beforehand, applied to verdicts."""
