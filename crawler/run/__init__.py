"""The life cycle of a run inside Scrapy: its start, its scheduler and its end.

`lifecycle` is the extension that opens or resumes the run. `scheduler` is the Scrapy
scheduler, which serves the frontier to the engine, and `commit_loop` commits about once a second.
`shutdown` applies the gates, and writes the feeds, the report and run.json.
"""
