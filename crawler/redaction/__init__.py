"""Keeps the user's secrets out of the archive, items, logs and reports, as pure code.

`credentials` says whether a value that the user supplied is a secret, and `issued_tokens` finds
those that a login hands out. `known_secrets` remembers them, and `redact` removes them by value
from URLs, bodies and text. `api_keys` is `secret()`. What a site prints is never taken for a
secret.
"""
