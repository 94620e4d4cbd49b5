"""Draw samples to label, and work out the design of the labels that come back.

The life of a sample, in order:

| Step | Module |
|---|---|
| Draw tasks by stratified systematic sampling | `sampler` |
| Or build on earlier samples, with Neyman allocation | `allocation` |
| Or draw the least sure outputs of a routed table | `routed` |
| Draw the parts of each output | `parts` |
| Make the sheet's rows, whose keys record the design | `rows`, `frames` |
| Find the design of a set of labels, by one of the routes below | `identify` |
| Read the design back from a sheet's keys | `recorded`, `deleted_rows` |
| Diagnose a draw that nobody recorded or declared | `undeclared` |
| …by a test of its balance, on what is known of every item | `balance`, `auxiliary` |
| Check that the outputs have not changed since | `changed_outputs` |
| Give each earlier sample to the release that it was drawn for | `earlier_draws` |
| …and link each later release to an earlier one | `references` |
| Pool the earlier samples with the current one | `pooled` |
| Give the estimator its clusters and weights | `design` |
"""
