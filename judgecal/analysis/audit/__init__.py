"""Audit judges against people's labels. `audit.py` is the entry point and lists the steps."""
