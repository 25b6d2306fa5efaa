"""The link graph as the crawl policy holds it: records of URLs, hosts and sources.

They are read from the database into numpy arrays, changed in bulk, and written back.
"""
