"""Recognises crawler traps, such as calendars and endless filters.

URLs are grouped by pattern, and each pattern has a budget that pages without new text use up.
`crawler.frontier.trap_watch` applies this to a crawl.
"""
