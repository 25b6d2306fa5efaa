"""The key under which format 1 filed an exchange, which left out values by their names alone.

The values are gone, so those keys cannot be worked out anew. These names must never change.
"""

from crawler.redaction.named_values import Field, blank_body, blank_url
from crawler.urls.normalization import loose_key
from crawler.urls.parameters import without_format1_parameters, words_in_name

_ENDINGS = tuple(
    """
    password passwd passphrase passcode secret token signature credential credentials
    authorization jwt apikey accesskey secretkey privatekey authkey appkey clientkey consumerkey
    licensekey subscriptionkey sessionkey accesskeyid clientassertion codeverifier
    """.split()  # noqa: SIM905
)
_LAST_WORDS = frozenset({"auth", "pass", "pwd", "sig", "hmac", "otp"})
_PLACES = tuple(
    f"{place}token"
    for place in """
    page paging pagination cursor continuation resumption scroll next prev previous after before
    skip sync
    """.split()  # noqa: SIM905
)


def format1_key(method: str, url: str, body: bytes, content_type: str) -> bytes:
    kind = content_type.partition(";")[0].strip().lower()
    is_read = kind in ("application/x-www-form-urlencoded", "") and not body.startswith(b"<")
    if is_read or kind.startswith("multipart/") or kind.endswith("json"):
        body = blank_body(body, content_type, _was_left_out, graphql=False)
    return loose_key(method, format1_url(url), body)


def format1_url(url: str) -> str:
    return blank_url(without_format1_parameters(url), _was_left_out)


def _was_left_out(field: Field) -> bool:
    return any(map(_is_secret, (field.name, *field.within)))


def _is_secret(name: str) -> bool:
    words = words_in_name(name[-128:])
    if words and words[-1] in ("confirm", "confirmation"):
        words.pop()
    joined = "".join(words)
    if joined.endswith(_ENDINGS):
        return not joined.endswith(_PLACES)
    return bool(words) and words[-1] in _LAST_WORDS
