"""The values that this process knows to be the user's secrets, and where they are echoed.

A value is searched for in every spelling that a server might give it. One that could stand in a
text by chance, such as a PIN, is found only after its name. An archived response has a
placeholder for each echo, from which the response can be restored while the value is known.
"""

import html
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from urllib.parse import quote

from crawler.redaction.credentials import is_plain
from crawler.redaction.named_values import REDACTED

# A list of signed URLs has a secret in every line. Only the latest of a name are searched for.
_MAX_SEARCHED = 32
# A shorter value must not be found within a longer word.
_UNMISTAKABLE = 12
_MIN_WORD = 4
_ALSO = {"/": ("\\/",), " ": ("+",), "+": (" ",)}
_RUN = re.compile(rb"[A-Za-z0-9]+")
_EQUALS = rb"(?:=['\"]?|%(?:25)*3[Dd]|\\?['\"]\s*:\s*\\?['\"]?|>)"
_WORD_START = rb"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2})|(?<=%25[0-9A-Fa-f]{2})|(?<=\\[nrt]))"
_PLACEHOLDER = re.compile(rb"REDACTED-(\w*)-(url-)?")
LOST = b"REDACTED--"
"""The placeholder of a value that cannot be restored."""


@dataclass(frozen=True)
class Secret:
    value: str
    name: str
    issued: bool = False
    """A site gave it, as it does an OAuth token, so the next run will have another."""

    @cached_property
    def label(self) -> str:
        return "" if self.issued else re.sub(r"\W", "_", self.name, flags=re.ASCII)

    @cached_property
    def _needle(self) -> bytes:
        """What every spelling holds, so that most texts are passed over without a regex."""
        return max(_RUN.findall(encoded(self.value)), key=len, default=b"")

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        value = spellings(self.value)
        if is_plain(self.value):
            before = _WORD_START + spellings(self.name) + _EQUALS
            return re.compile(rb"(%b)(%b)(?![\w.-]?[A-Za-z0-9])" % (before, value))
        if len(self.value) < _UNMISTAKABLE:
            return re.compile(rb"%b()(%b)(?![A-Za-z0-9])" % (_WORD_START, value))
        return re.compile(rb"()(%b)" % value)

    def replace(self, data: bytes, by: Callable[[bytes], bytes]) -> bytes:
        """`by` is given each echo as it is spelled."""
        if self._needle not in data:
            return data
        return self._pattern.sub(lambda echo: echo[1] + by(echo[2]), data)


class KnownSecrets:
    def __init__(self) -> None:
        self._all: dict[str, Secret] = {}
        self._by_name: dict[str, dict[str, Secret]] = {}
        self._searched: tuple[Secret, ...] | None = ()

    def __bool__(self) -> bool:
        return bool(self._all)

    def get(self, value: str) -> Secret | None:
        return self._all.get(value)

    def holds(self, name: str, value: str) -> bool:
        """Whether this parameter or field is a secret."""
        secret = self._all.get(value)
        if secret is None or not is_plain(value):
            return secret is not None
        return value in self._by_name.get(name, ())

    def add(self, value: str, name: str, *, issued: bool = False) -> None:
        if not value or REDACTED in value:
            return
        # An echo is labelled with the name under which its value was first seen.
        if (secret := self._all.get(value)) is None or is_plain(value):
            secret = self._all[value] = Secret(value, name, issued)
        latest = self._by_name.setdefault(secret.name, {})
        if value not in latest:
            latest[value], self._searched = secret, None
            if len(latest) > _MAX_SEARCHED:
                del latest[next(iter(latest))]

    def discard(self, value: str) -> None:
        if (secret := self._all.pop(value, None)) is not None:
            self._by_name[secret.name].pop(value, None)
            self._searched = None

    def saved(self) -> dict[str, list[str | bool]]:
        return {secret.value: [secret.name, secret.issued] for secret in self._longest_first()}

    def adopt(self, saved: Mapping[str, list[str | bool]] | None) -> None:
        for value, (name, issued) in (saved or {}).items():
            self.add(value, str(name), issued=bool(issued))

    def is_the_only(self, secret: Secret) -> bool:
        return len(self._by_name[secret.name]) == 1

    def redact(self, data: bytes) -> bytes:
        for secret in self._longest_first():
            data = secret.replace(data, lambda _: REDACTED.encode())
        return data

    def redact_words(self, message: str) -> str:
        """Blanks the plain values wherever they stand alone, which only a message can afford."""
        for secret in self._longest_first():
            if len(secret.value) >= _MIN_WORD and secret.value in message:
                message = re.sub(
                    rf"(?<![\w/.:-]){re.escape(secret.value)}(?![\w/-])", REDACTED, message
                )
        return message

    def conceal(self, data: bytes, sent: Mapping[str, str]) -> bytes:
        """For a response that is to be archived. `sent` has its request's secrets, with names."""
        for secret in self._longest_first():
            data = secret.replace(data, partial(self._placeholder, secret, sent))
        return data

    def restore(self, data: bytes, sent: Mapping[str, str]) -> bytes:
        """Undoes `conceal` with today's values. One that is not known becomes LOST."""

        def value_for(placeholder: re.Match[bytes]) -> bytes:
            value = self._labelled(placeholder[1].decode(), sent)
            if value is None:
                return LOST
            return quote(encoded(value), safe="").encode() if placeholder[2] else encoded(value)

        return _PLACEHOLDER.sub(value_for, data)

    def _placeholder(self, secret: Secret, sent: Mapping[str, str], echo: bytes) -> bytes:
        if self._labelled(secret.label, sent) == secret.value:
            if echo == encoded(secret.value):
                return f"{REDACTED}-{secret.label}-".encode()
            if echo == quote(encoded(secret.value), safe="").encode():
                return f"{REDACTED}-{secret.label}-url-".encode()
        return LOST

    def _labelled(self, label: str, sent: Mapping[str, str]) -> str | None:
        """The request's own secret of this name, or else the only one that there is."""
        values = [secret.value for secret in self._longest_first() if secret.label == label]
        values = [value for value in values if value in sent] or values
        return values[0] if label and len(values) == 1 else None

    def _longest_first(self) -> tuple[Secret, ...]:
        """One secret may hold another."""
        if (searched := self._searched) is None:
            each = [s for named in list(self._by_name.values()) for s in list(named.values())]
            searched = self._searched = tuple(sorted(each, key=lambda s: -len(s.value)))
        return searched


KNOWN = KnownSecrets()
"""One for the process, as its log is."""


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def is_within(value: str, data: bytes) -> bool:
    """Whether `data` has the value, in any spelling."""
    if (plain := encoded(value)) in data:
        return True
    runs = _RUN.findall(plain)
    escapable = runs != [plain] and all(run in data for run in runs)
    return escapable and re.search(spellings(value), data) is not None


def spellings(value: str) -> bytes:
    """A pattern. Servers differ in which characters they escape, and a link may be in a link."""
    return b"".join(map(_spellings_of, value))


@lru_cache(maxsize=1024)
def _spellings_of(letter: str) -> bytes:
    if letter.isascii() and letter.isalnum():
        return letter.encode()
    code = ord(letter)
    plain = {letter, json.dumps(letter)[1:-1], html.escape(letter), *_ALSO.get(letter, ())}
    percent = "".join(f"%(?:25)*{byte:02x}" for byte in encoded(letter))
    escaped = rf"(?i:{percent}|\\u{code:04x}|\\x{code:02x}|&#0*{code};|&#x0*{code:x};)"
    forms = [escaped, *map(re.escape, sorted(plain, key=len, reverse=True))]
    return encoded(f"(?:{'|'.join(forms)})")
