"""What a site permits: robots.txt, TDMRep and usage signals.

These modules parse and answer. `crawler.frontier.robots_cache` fetches the files and keeps them.
"""
