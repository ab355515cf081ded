"""Pulse reviews finished runs in the background, files what is wrong, and applies the fixes that replay proves.

`review` is one pass. `detection` files `failures` and `anomalies` with no model. The `fixer` is handed `evidence` and
drafts a change, `proof` replays recorded runs on it, `authority` decides whether a person must approve it, and
`verification` judges it by later real runs.
"""
