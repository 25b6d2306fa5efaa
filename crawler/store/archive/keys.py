"""The keys under which a request's exchanges are filed.

A key only narrows the search. It leaves out the user's secrets and a form's token, so that a
reparse finds a request in which those have changed. `archive` tells apart the requests that share
one.
"""

from dataclasses import dataclass

from crawler.redaction.credentials import is_credential_name
from crawler.redaction.known_secrets import KNOWN
from crawler.redaction.named_values import fields_of_url
from crawler.redaction.redact import redact_url, without_known_secrets
from crawler.rules.cache.requesters import without_form_tokens
from crawler.store.archive.format1_keys import format1_key, format1_url
from crawler.urls.normalization import loose_key, request_key


@dataclass(frozen=True)
class Lookup:
    """What else finds a request, besides its archive key."""

    url_key: bytes
    unredacted: bytes
    """A run that knew of no secret in the request has filed it under this."""
    format1: bytes
    format1_is_coarse: bool
    """Format 1 left out values that are no secrets, so other requests share that key."""
    any_secret_will_do: bool
    """Whether an answer to the same request with another key or password may stand in."""


def archive_key(method: str, url: str, body: bytes, content_type: str) -> bytes:
    return loose_key(method, redact_url(url), _lasting(body, content_type))


def lookup_for(method: str, url: str, body: bytes, content_type: str, *, offline: bool) -> Lookup:
    """`offline`: the site cannot be asked, as in a reparse."""
    shown, bare = redact_url(url), _lasting(body, content_type)
    same_body = format1_key(method, shown, bare, content_type) == loose_key(method, shown, bare)
    # With several values for `token`, each may select a page of its own.
    selects = any(
        not (secret.issued or is_credential_name(field.name) or KNOWN.is_the_only(secret))
        for field in fields_of_url(url)
        if (secret := KNOWN.get(field.value))
    )
    return Lookup(
        request_key(method, url, body),
        loose_key(method, url, body),
        format1_key(method, url, body, content_type),
        format1_is_coarse=format1_url(shown) != shown or (bare == body and not same_body),
        any_secret_will_do=offline and not selects,
    )


def _lasting(body: bytes, content_type: str) -> bytes:
    return without_form_tokens(without_known_secrets(body, content_type))
