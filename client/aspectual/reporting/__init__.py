"""The parts that all reports share: estimates, result tables, dot plots, HTML and LaTeX."""
