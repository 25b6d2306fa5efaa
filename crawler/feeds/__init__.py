"""Items from the store, written to the files that a user names."""
