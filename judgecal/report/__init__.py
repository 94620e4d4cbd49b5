"""Results in; terminal text, JSON and HTML out. Nothing here estimates anything."""
