"""What is fetched next, and when: the in-memory side of the scheduler.

A request gets its fingerprint in `dupefilter`, and waits in its host's queue. `dispatcher` hands it
out when the host is due and `robots_and_limits` allows it. The attempt is a
`visit`, which ends in `commit_buffer`. Nothing here waits on the store.
"""
