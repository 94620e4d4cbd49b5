"""Two agents compared, task by task (`compare`) or from counts of passes (`counts`)."""
