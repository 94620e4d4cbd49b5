"""The report of each result other than an audit."""
