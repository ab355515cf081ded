"""Measures how well Pulse finds and fixes faults that were planted in workflows."""
