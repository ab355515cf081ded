"""The client side of the Agent Client Protocol, which coding CLIs speak."""
