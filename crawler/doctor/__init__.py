"""The checks of the `doctor` command, which is run before a crawl.

It checks our own set-up, then makes a handful of requests to see whether a site lets us in, what it
offers in place of HTML, and how long a crawl would take.
"""
