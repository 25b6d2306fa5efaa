"""What a link is for, and what a site's answers show about links that are like it."""
