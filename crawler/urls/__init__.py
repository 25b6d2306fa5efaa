"""URLs and addresses, as pure code.

It resolves and normalises URLs, finds the source (registrable domain) of a host, tells public IP
addresses from private ones, and keeps passwords and API keys out of whatever is written down.
"""
