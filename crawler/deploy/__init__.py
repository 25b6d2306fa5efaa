"""Running under scrapyd: building the egg, and starting and following jobs on nodes.

The `setup.py` that `pack` writes into a user's folder imports `crawler.deploy.egg` by that name.
"""
