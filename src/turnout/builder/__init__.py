"""The builder: a chat agent that creates and edits one workflow. `operations` supplies its tools."""
