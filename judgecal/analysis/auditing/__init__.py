"""Judges audited against labels: agreement, status, causes, ranks and segments."""
