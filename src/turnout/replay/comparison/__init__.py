"""Comparisons: variants of a workflow are replayed on the same inputs, with real model turns for every agent.

`creation` creates the run that pays, `execution` is that run's work, and `reports.comparisons` reads the results.
"""
