"""Connections and bodies, within limits of time, size and file descriptors."""
