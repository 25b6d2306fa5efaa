"""How fast a host may be asked, and when to leave it alone.

`host_delay` takes the place of Scrapy's AutoThrottle. The others back off from an IP address that
sends 429s, give up on a host that keeps failing, and tell our own network's outage from a site's.
The throttle middleware feeds them, and the frontier obeys them.
"""
