"""File formats, other tools' logs, and safe writing.

`formats.read_files` turns files into raw `Table`s, and `output_file.OutputFile` writes them.
Nothing here decides what a column means: that is the job of `ingest`.
"""
