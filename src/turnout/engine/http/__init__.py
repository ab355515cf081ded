"""Recording the HTTP requests of scripts.

`hooks` runs in the script's own process, and copies the bytes that its HTTP client sends and receives to a log. When
the script has ended, `wire` parses that log, `redaction` takes out credentials, and `recorder` stores the result,
which `exchanges` reads.
"""
