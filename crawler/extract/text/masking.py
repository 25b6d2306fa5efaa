"""Puts a placeholder where a text has an e-mail address, a phone number or an IP address."""

import re
from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address
from typing import Any

from crawler.extract.text.phone_numbers import mask_phones

EMAIL, IP = "[email]", "[ip]"

# Not \w: in scripts without spaces, the words around an address would be taken for part of it.
_LETTER = r"A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f"
_LOCAL = rf"[{_LETTER}0-9_.%+-]"
_DOT = r"(?:\.| ?[\[(]dot[\])] ?)"
_LABEL = rf"[{_LETTER}0-9][{_LETTER}0-9-]*+"
# It may begin only where a run of such characters does, so no stretch is scanned twice.
_EMAIL = re.compile(
    rf"(?<!{_LOCAL}){_LOCAL}++(?:'{_LOCAL}++)?+(?:@| ?[\[(]at[\])] ?)"
    rf"(?:{_LABEL}{_DOT}){{1,10}}(xn--[A-Za-z0-9-]++|[{_LETTER}]{{2,}}+)"
)
# As in logo@2x.png.
_FILE_ENDING = re.compile(r"png|jpe?g|gif|svg|webp|avif|css|js|service|socket", re.I)

_IPV4 = re.compile(r"\d(?<![\w]\d)(?<!\d\.\d)\d{0,2}(?:\.\d{1,3}){3}(?!\w|\.\d)", re.ASCII)
_IPV6 = re.compile(r"(?<!\w)[0-9a-f]{0,4}+:[0-9a-f]{0,4}+:[0-9a-f:.]*+", re.ASCII | re.I)
_COLONS = re.compile(r":[0-9A-Fa-f]{0,4}:")
_IN_USE_V6 = re.compile(r"(?:[23][0-9a-f]{3}|f[c-f][0-9a-f]{2}):|::ffff:", re.I)
_OCTETS = re.compile(r"(?:\w\w:){7}\w\w")
_NUMBERING = re.compile(
    r"(?:\b(?:v|ver|versions?|releases?|build|firmware|rev|revision|sections?|chapter|clause"
    r"|table|figure|oid)\b[ \xa0.:=\"']{0,4}|§\s?|[=<>~]= ?|(?-i:\b[A-Z][A-Za-z]+/))\Z",
    re.I,
)
_TITLE = re.compile(r"\.[ \xa0]\S")
_OF_A_NETWORK = re.compile(
    r"\b(?:ips?|ipv4|address(?:es)?|dns|(?:name)?servers?|hosts?|ping|client|gateway|resolver"
    r"|proxy|connect\w*)\b|://|@",
    re.I,
)
_WHOLE_URL = re.compile(r"https?://\S++")
_CODE_FIELD = re.compile(r"(?:^|_)(?:sku|isbn|issn|gtin|upc|ean|mpn|id|version|price|amount)\d*s?$")
_PHONE_FIELD = re.compile(r"(?:^|_)(?:(?:tele)?phone|tel|mobile|fax)(?:s|_?numbers?)?$")
_IN_SIGHT = 40


class Mask:
    def __init__(self, kinds: Collection[str]) -> None:
        self._kinds = kinds

    def text(self, text: str, field: str = "") -> str:
        """A field's name may say that its digits are a code, or that they are a phone number."""
        if "email" in self._kinds and ("@" in text or "at]" in text or "at)" in text):
            text = _EMAIL.sub(_email, text)
        if _CODE_FIELD.search(field):
            return text
        if "ip" in self._kinds:
            text = _IPV4.sub(_ipv4, _IPV6.sub(_ipv6, text) if _COLONS.search(text) else text)
        if "phone" in self._kinds:
            text = mask_phones(text, expected=_PHONE_FIELD.search(field) is not None)
        return text

    def value(self, value: Any, field: str = "") -> Any:
        """Any JSON value. One that is a URL and nothing else stays: it names the item."""
        if isinstance(value, str):
            return value if _WHOLE_URL.fullmatch(value) else self.text(value, field)
        if isinstance(value, list):
            return [self.value(member, field) for member in value]
        if not isinstance(value, dict):
            return value
        members: dict[str, Any] = {}
        for place, (name, member) in enumerate(value.items(), 1):
            shown = self.value(name)
            if shown != name and (shown in members or shown in value):
                shown = f"{shown} {place}"
            members[shown] = self.value(member, name.lower())
        return members

    def reason(self, text: str, page_url: str | None) -> str:
        """Why something is invalid, which must go on naming its page."""
        return page_url.join(map(self.text, text.split(page_url))) if page_url else self.text(text)


def _email(found: re.Match[str]) -> str:
    return found[0] if _FILE_ENDING.fullmatch(found[1]) else EMAIL


def _ipv4(found: re.Match[str]) -> str:
    try:
        parts = IPv4Address(found[0]).packed
    except ValueError:
        return found[0]
    before = found.string[max(found.start() - _IN_SIGHT, 0) : found.start()]
    opens_a_line = not before.rpartition("\n")[2].strip(" #*-")
    is_heading = opens_a_line and max(parts[1:]) < 32 and _TITLE.match(found.string, found.end())
    if is_heading or _NUMBERING.search(before):
        return found[0]
    # Four small numbers are far more often a version or a section than an address.
    doubtful = parts[0] != 10 and max(parts) < 32 and len(set(parts)) > 1
    alone = len(found[0]) == len(found.string)
    return found[0] if doubtful and not (alone or _OF_A_NETWORK.search(before)) else IP


def _ipv6(found: re.Match[str]) -> str:
    text, string = found[0].rstrip("."), found.string
    text = text if text.endswith("::") else text.removesuffix(":")
    start, end = found.start(), found.start() + len(text)
    after = string[end : end + 1]
    try:
        IPv6Address(text)
    except ValueError:
        return found[0]
    # `a::b` and the slice `[1::2]` are well-formed too, but lie in no block that is in use.
    loopback = text == "::1" and string[start - 1 : start] != "[" and after != "]"
    in_full = text.count(":") == 7 and not _OCTETS.fullmatch(text)
    is_address = loopback or in_full or _IN_USE_V6.match(text)
    in_a_word = after.isascii() and (after.isalnum() or after == "_")
    return IP + found[0][len(text) :] if is_address and not in_a_word else found[0]
