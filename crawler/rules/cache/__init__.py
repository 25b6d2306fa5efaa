"""Whom an archived response may serve, after a 304, in `reparse` or as the HTTP cache.

`requesters` describes who sent a request, by its headers, credentials and session, and applies
`Vary`. `tracking_cookies` names the cookies that make no difference to a page.
"""
