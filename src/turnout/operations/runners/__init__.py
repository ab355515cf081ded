"""Where accepted runs are carried out, with the tools that the builder's and Pulse's own runs get."""
