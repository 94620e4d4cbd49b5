"""From files to a `Dataset`. All inference about what a file means is made here.

Where a file can be read in several ways, nothing is guessed: an `AmbiguousError` lists the options
that select each reading. There are two stages.

**Which column is which.** `inputs.read_inputs` gathers a command's tables, and `tables` opens each.
`inference` then finds a `mapping.ColumnMapping`, which names the columns by role, in these steps:

1. `layouts` and `wide_tables` reshape the table, and `replies` extracts grades from text.
2. `candidates` finds the columns that could hold each side's grades.
3. `pairing` sets verdicts against labels. If it finds none, `unpaired` checks that there are none.
4. `setups` finds a judge's versions, and `keys` the ids.

`parts` and `text_columns` name the remaining columns. All steps use `roles`, for names that are
stated or standard; `columns`, for what a name and its cells suggest; and `column_questions`.

**What the cells mean.** `datasets.datasets_from` gives a `Dataset` for each criterion:

1. `values` reads the cells, and `failed_calls` empties those that stand in for an error.
2. `outcomes` chooses the kind of grade, with `scales` and `categories`.
3. `direction` settles whether higher is better, with `subjects`.
4. `labels` matches labels to the judged items, with `earlier_labels`, `looks` and
   `missing_verdicts`. `parts`, `weights` and `majority` add points, weights and the judges' vote.

For `monitor`, `periods` and `dates` add a column of time, and `traffic` reads one file at a time,
with `output_scores`. `arguments` takes tables in memory, and `project` reads the project file.
"""
