"""Pre-flight checks of a set-up and a site."""
