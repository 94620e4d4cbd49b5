"""Users’ files in, the tables of docs/tables.md out."""
