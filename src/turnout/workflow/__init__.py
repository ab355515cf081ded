"""The workflow folder: its files as typed models, its graph, static checks, drawings and edits."""
