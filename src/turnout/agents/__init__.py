"""Agents: the backend protocol, and Turnout's own turn loop with its models, budgets, tools and MCP client."""
