"""Benchmarks and load tests. Run each as `python -m loadtest.NAME`."""
