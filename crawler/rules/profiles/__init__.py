"""A summary of one source in one run, and the statistics by which the gates compare two."""
