"""What every layer uses: errors, outcomes, times and `request.meta` keys.

Also here are the text that is safe for a terminal, the optional extras, a cache on disk, and the
files in the user's own folder. It is the lowest layer, and imports nothing else of Mannerly.
"""
