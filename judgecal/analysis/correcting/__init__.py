"""Corrections with an s and an f that come from elsewhere."""
