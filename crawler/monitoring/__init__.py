"""Tells people how a run is going: the log, progress, Prometheus metrics and alerts.

`monitor` updates each when it is due. None of them can change a run's result.
"""
