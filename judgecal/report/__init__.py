"""Results as text, tables and charts. Nothing here estimates anything.

A layout (in `audit` or `layouts`) turns a result into a `Report`, which is independent of the
medium. The report is rendered once for its audience, and a module of `formats` writes it out.
`views` is the entry point, and joins these steps.
"""
