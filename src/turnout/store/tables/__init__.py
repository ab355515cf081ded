"""The SQL of each table, in one module for each."""
