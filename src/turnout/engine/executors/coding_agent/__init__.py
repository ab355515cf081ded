"""The backend in which a coding CLI does a step, over the Agent Client Protocol."""
