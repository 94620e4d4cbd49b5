"""`sample`: choose the outputs that people should label, and write them as a sheet."""
