"""From files to a `Dataset`. All inference about what a file means is made here.

Every command goes through the same steps:

1. `tables` opens each file, and `mapping` works out which column has which role.
2. `inputs` gathers a command's tables: verdicts, labels, earlier labels and outputs.
3. `outcomes` works out what kind of grade each criterion has, and on what scale.
4. `values` parses the cells, and `labels` matches labels to the judged items.

`inputs.read_inputs` does the first two, and `datasets.datasets_from` the rest. `periods` adds a
column of dates or releases, and `traffic` takes many files through these steps one at a time.

Where a file can be read in several ways, nothing is guessed: an `AmbiguousError` lists the options
that select each reading.
"""
