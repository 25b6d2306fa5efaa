"""Mannerly: a crawler that is a good guest, loses nothing, and gives every row a receipt."""

__version__ = "0.1.0"
