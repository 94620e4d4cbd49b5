"""A fixed set of labelled outputs, for a judge to grade again and again."""
