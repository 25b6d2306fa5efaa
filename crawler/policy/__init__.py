"""The crawl policy of the `broad` spider: which known URLs are worth fetching now.

As in Nutch, it works in a loop: `selection` and `generate` pick the best URLs, and `update_graph`
takes in what their fetches showed. `driver` runs that loop within the crawl's own commits.
"""
