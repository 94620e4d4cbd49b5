"""The release gate: a policy, written beforehand, applied to verdicts and labels.

`gate` reads the `policy`, gathers the `evidence`, and has the `engine` apply each of the `rules`.
"""
