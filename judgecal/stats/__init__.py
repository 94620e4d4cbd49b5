"""Statistics on plain arrays. Nothing here knows of tables, files or judges' names.

A corrected figure is built in four modules, best read in this order:

- `means`: weighted and post-stratified means, each returned as a `Statistic`.
- `statistic`: arithmetic on those, by the delta method.
- `variance`: a statistic's variance, degrees of freedom and bias bound.
- `intervals`: Wilson's interval for proportions, and the t interval for everything else.

`contrasts` does the same arithmetic for all pairs of agents at once. Each other module holds one
separate method.

A correction that the standard methods do not dictate has a test in tests/analysis/test_guards.py,
which fails without it. benchmarks/ablation.py measures what each does to coverage.
"""
