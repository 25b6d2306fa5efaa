"""Base classes for per-site spiders. They do the work, and a site only declares."""
