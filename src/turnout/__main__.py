"""Runs the command line as `python -m turnout`."""

from turnout.cli import main

main()
