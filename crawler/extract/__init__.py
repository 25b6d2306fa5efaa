"""Bytes to values, as pure code."""
