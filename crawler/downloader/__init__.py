"""Scrapy's download handler for http and https, with every resource bounded.

It has DNS, TLS, a connection pool and an HTTP/1.1 parser of its own, so that time, memory and file
descriptors stay within limits, and no request is sent again behind the scheduler's back. Start at
`handler`.
"""
