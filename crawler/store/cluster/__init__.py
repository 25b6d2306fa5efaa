"""How several worker processes share one run, and several jobs share one site.

It records which workers are alive, which of them owns each source, and who holds the lease to fetch
from it. A run with one worker takes the same way.
"""
