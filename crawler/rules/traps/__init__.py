"""Recognises crawler traps, such as calendars and endless filters.

URLs are grouped by pattern, and each pattern has a budget that pages without new text use up.
`crawler.frontier.trap_watch` applies this to a crawl.

Text is new if the source has not given it in this run, apart from dates, tokens and counters. New
text refills a budget, and a resume does not. Patterns under one first segment also share a budget.
When `broad` resumes, it forgets which links came from pages without new text.

A short page that has hardly a link, and differs from others only in a token, is taken for a
challenge before it can be taken for a trap. `python benchmarks/traps.py FOLDER` measures the cost
of these rules.
"""
