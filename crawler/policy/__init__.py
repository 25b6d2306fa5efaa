"""Decides which known URLs are worth fetching now."""
