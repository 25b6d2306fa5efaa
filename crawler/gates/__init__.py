"""The quality gates that a source's items must pass to be published, and the result of a run.

`source_gates` looks at how a source's pages ended, and `drift` compares its items with those of
earlier runs. `gating` publishes what passes. `run_result` is run.json.
"""
