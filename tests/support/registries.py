"""Settings for tests that install public MCP servers."""

# A server's own version does not pin its dependencies, and a new release of one of those must not fail a test.
CUTOFF = "2026-11-01T00:00:00Z"
AS_OF_CUTOFF = {"UV_EXCLUDE_NEWER": CUTOFF, "npm_config_before": CUTOFF}
