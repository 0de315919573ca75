"""One table of judgments, whether they come from a study, from files or from Python.

`protocols` derives labels from answers, and `table` holds the result. `study` builds the table from
a study's typed answers, and `readers` builds it from files.
"""
