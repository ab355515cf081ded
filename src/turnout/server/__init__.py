"""`turnout serve`: the HTTP API, the console, and the process that executes queued runs."""
