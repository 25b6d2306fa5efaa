"""Which proxy takes the next request, and whether an error is the proxy's or the site's.

`crawler.proxies` reads the user's proxy settings, and the proxy middleware applies these rules.
"""
