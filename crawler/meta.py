"""The `request.meta` keys that Mannerly reads or writes."""

# For spiders.
IDEMPOTENT = "idempotent"
"""True lets a POST or PATCH be retried."""
EXPECT = "expect"
"""Replaces the spider's `expect` selector for this request; None turns it off."""
SITEMAP = "sitemap"
"""The request is for a sitemap: it is archived, but is no page of the run."""

RENDER = "render"
"""True has a browser draw the page; it replaces the spider's `render` for this request."""

# Between our own components.
GUESSED = "_guessed"
"""Nothing said that this URL exists, so it is no loss if it does not answer."""
ROBOTS = "_robots"
START = "_start"
SKIP = "_skip"
"""The reason for which the scheduler is to record the request and not queue it."""
SCOPE = "_scope"
"""The listed URL whose directory this request is within."""
EDGE = "_edge"
"""The page lies one link outside its scope, so its own links are not followed."""
TRAIL = "_trail"
"""How far an API has been paged."""
NESTING = "_nesting"
"""How many sitemap indexes led here."""
