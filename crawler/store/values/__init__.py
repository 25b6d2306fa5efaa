"""The plain values that go into the store and come out of it.

The frontier and the crawl policy build these without touching a database. `tagged_json` is how
requests and `spider.state` are written, in place of pickle.
"""
