"""The steps that start child runs. `for_each`, `parallel` and `workflow_call` say which; `supervisor` runs them."""
