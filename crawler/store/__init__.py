"""The state database, the archive, item files, and the journal that commits them together."""
