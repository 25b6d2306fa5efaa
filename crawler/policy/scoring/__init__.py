"""The factors of a URL's weight, and the quotas that keep one site from taking over.

Each module is one formula: authority, freshness, topic, the link-farm (trash) score or the boosts.
`weights` multiplies them.
"""
