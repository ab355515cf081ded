"""The sandbox: a step's access policy, and the processes that run under it."""
