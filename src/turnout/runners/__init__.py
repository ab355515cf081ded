"""Runners decide where and when a run is executed, once an operation has accepted it."""
