"""The state database: its tables, its migrations, and its SQLite and PostgreSQL back ends.

Writers take turns on both back ends, so the same statements are right on either.
"""
