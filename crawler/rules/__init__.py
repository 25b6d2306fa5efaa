"""The rules of crawling as pure code: robots.txt, throttling, retries, challenges and traps.

Nothing here does I/O or uses Scrapy, and the time and any randomness are passed in, so each rule is
tested by table. The middlewares and the frontier call these rules and act on their answers.
"""
