"""Modules that run inside a script's process, and not in Turnout's. They use only the standard library."""
