"""Running under scrapyd: the egg, and the verdict that scrapyd itself does not show."""
