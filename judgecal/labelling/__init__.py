"""The local web page on which people label a sheet.

`server.label` starts it. `screens` turns the sheet's rows into what is shown, `session` decides who
sees what and saves their labels to the journal, and `routes` is the HTTP layer over the session.
"""
