"""What is fetched next, and when: the in-memory side of the scheduler.

A request gets its fingerprint in `discovery`, and waits in its host's queue. `dispatcher` hands it
out when the host is due and `admission` (robots.txt, bans, caps) allows it. The attempt is a
`visit`, which ends in `commit_buffer`. Nothing here waits on the store.
"""
