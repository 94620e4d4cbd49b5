"""The report of an audit. `layout` lists its parts, and each other module holds one topic."""
