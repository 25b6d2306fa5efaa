"""Jobs and their runs, as the database records them.

Beside a run's start, resumption and end, it keeps the run's cookies and `spider.state`, the
baselines that gates compare it with, the versions of its code, and the bans that `forget` leaves.
"""
