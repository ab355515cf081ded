"""Questions and failures as Slack messages, and the forms for answering. `server.slack` handles what people press."""
