"""From a `Dataset` and its `SampleDesign` to corrected rates, gaps and metrics of a judge.

To follow a corrected rate, read three things in this order:

1. `study.Study` holds the data and the choices, and makes an `Estimator` for each judge.
2. `estimator.Estimator.corrected_rate` takes one agent's `Domain`.
3. `domain.Domain.corrected` post-stratifies that agent's labels by the judge's verdicts.

`metrics` has everything else that is estimated for one agent, and `gaps` for two.
"""
