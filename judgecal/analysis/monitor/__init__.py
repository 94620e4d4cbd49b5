"""Monitoring a judge on live traffic: did the product change, or the judge?

`history` reduces the traffic to sums for each period, `labels` compares labels with verdicts,
`detection` raises alarms and finds their causes, and `monitor` assembles the result.
"""
