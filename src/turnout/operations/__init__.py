"""Everything that Turnout can be asked to do, defined once for every front end.

The modules here are the registry and what it needs. The operations themselves are in `authoring`, `runs`, `views` and
`admin`.
"""
