"""Tells by its name and its shape whether a value that the user supplied is a credential.

These rules are never applied to what a site prints. Some names always mean a credential
(`password`, `api_key`). Others (`key`, `token`, `pass`) also select content, and there the value
decides: `token=BTC` is a word, and `token=9f86d081884c7d65` is not.
"""

import re
from enum import IntEnum
from functools import lru_cache

from crawler.redaction.named_values import REDACTED
from crawler.urls.parameters import words_in_name


class Secrecy(IntEnum):
    NONE = 0
    BY_SHAPE = 1
    """A long random value, under a name that says nothing."""
    LIKELY = 2
    """A name such as `key`, with a value that is neither a word nor random."""
    SURE = 3


# Names are compared in lower case and without punctuation: api_key, apiKey and API-KEY are one.
_PASSWORD_ENDINGS = tuple(
    """
    password passwd passphrase passcode kennwort passwort wachtwoord motdepasse contrasena salasana
    losenord passord adgangskode
    """.split()  # noqa: SIM905
)
_CREDENTIAL_ENDINGS = _PASSWORD_ENDINGS + tuple(
    """
    secret credential credentials authorization jwt apikey
    accesskey secretkey privatekey authkey appkey clientkey consumerkey licensekey subscriptionkey
    sessionkey accesskeyid clientassertion codeverifier accesstoken refreshtoken authtoken apitoken
    sessiontoken securitytoken bearertoken privatetoken
    """.split()  # noqa: SIM905
)
# Too short to be safe as endings of words.
_CREDENTIAL_WORDS = frozenset(
    {"pw", "pwd", "psw", "pswd", "passw", "pword", "otp", "totp", "mdp", "senha"}
)
# Each is a password in a login, and may be a ticket, a postcode or a headword elsewhere.
_SHORT_PASSWORDS = frozenset({"pass", "pin", "passe", "clave", "parola", "parol", "haslo", "heslo"})
_AMBIGUOUS_ENDINGS = ("token", "signature", "appid", "applicationid", "clientid", "appcode")
_AMBIGUOUS_WORDS = frozenset({"auth", "pass", "pin", "sig", "hmac"})
_KEY = re.compile(
    r"(?:x|user|dev|developer|account|service|partner|site|license|licence|ws|my)*key"
)
# These mark a place in a listing, and a request cannot be understood without them.
_PLACE = re.compile(
    r"(?:page|paging|pagination|cursor|continuation|resumption|scroll|next|prev|previous|after"
    r"|before|skip|sync)token$"
)
_IDENTIFIER_WORDS = frozenset(
    """
    id ids uid uuid guid hash sha md digest checksum commit rev ref version v cursor after before
    next page offset q query search slug sku item product doc document file list address tx etag
    video playlist channel album track post article story thread topic folder
    """.split()  # noqa: SIM905
)
_USER = re.compile(
    r"(?:user(?:name|id)?|usr|uname|login(?:name|id)?|e?mail(?:address)?|account"
    r"|usuario|benutzer(?:name)?|utilisateur|identifiant|utente|gebruiker(?:snaam)?)$"
)
_PASSWORD = re.compile("|".join(["pass", "pwd?$", "senha", *_PASSWORD_ENDINGS]))
_LOGIN = re.compile(r"log[io]n|sign[io]n|auth(?:enticate)?$|sessions?$|token$")
_SECRET_HEADER_WORDS = frozenset({"authentication", "cookie", "cookie2", "key", "session"})
_PUBLIC_HEADERS = frozenset(
    {"surrogate-key", "cache-key", "x-cache-key", "idempotency-key", "www-authenticate"}
    | {"access-control-allow-credentials"}
)
_MAX_NAME = 128

_WORD = r"(?:[^\W\d_A-Z]{1,11}|[A-Z][^\W\d_A-Z]{1,10}|[A-Z]{1,6}|\d{1,9}|\d{1,3}[a-z]{1,6})"
# One or two words or numbers, a date, or an address on a blockchain.
_PLAIN = re.compile(rf".{{0,5}}|{_WORD}(?:[-_ .,:/]{_WORD})?|\d{{4}}-\d\d-\d\d|0x[0-9a-fA-F]{{40}}")
_SAYS_SO = re.compile(r"secret|key|token", re.IGNORECASE)
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_LETTER_THEN_DIGIT = re.compile(r"[A-Za-z][0-9]")
_TOKEN_LETTERS = re.compile(r"[\w.~+/=-]{16,}", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# PEM, a JWK, or the base64 or hex of an Ed25519 key, alone or within PKCS #8.
_KEY_MATERIAL = re.compile(
    r"PRIVATE KEY|MC4CAQAwBQYDK2Vw|[\"']d[\"']\s*:|^\s*(?:[\w+/-]{43}=|[0-9a-fA-F]{64})\s*$"
)
_BARE_KEY = re.compile(r"[\w-]{43}", re.ASCII)


def secrecy(name: str, value: str) -> Secrecy:
    """Of a parameter, a field or an argument that the user or the spider supplied."""
    kind = _kind_of(name[-_MAX_NAME:])
    if kind is Secrecy.NONE or not value or REDACTED in value:
        return Secrecy.NONE
    if kind is Secrecy.SURE:
        return kind
    if kind is Secrecy.BY_SHAPE:
        return kind if is_random(value) and not is_plain(value) else Secrecy.NONE
    if is_plain(value):
        return Secrecy.NONE
    return Secrecy.SURE if is_random(value) or _UUID.fullmatch(value) else kind


def is_key_material(value: str) -> bool:
    """Whether it is a private key itself, where the name of a key's file is expected."""
    is_bare = _BARE_KEY.fullmatch(value) and value != value.lower()
    return bool(is_bare or _KEY_MATERIAL.search(value))


def is_credential_name(name: str) -> bool:
    """Whether a value of this name is a credential, whatever it looks like."""
    return _kind_of(name[-_MAX_NAME:]) is Secrecy.SURE


def is_short_password_name(name: str) -> bool:
    """Whether a field of this name is a password, if it stands in a login."""
    return not _SHORT_PASSWORDS.isdisjoint(words_in_name(name[-_MAX_NAME:])[-1:])


def is_password_name(name: str) -> bool:
    """Whether a secret of this name is a person's password, and not a program's key."""
    return is_short_password_name(name) or _PASSWORD.search(_joined(name)) is not None


def _may_name_a_secret(name: str) -> bool:
    return _kind_of(name[-_MAX_NAME:]) >= Secrecy.LIKELY


def is_secret_name(name: str) -> bool:
    """For where there is no value to go by, or where hiding a harmless one costs nothing."""
    return _may_name_a_secret(name) and not _KEY.fullmatch(_joined(name))


@lru_cache(maxsize=1024)
@lru_cache(maxsize=256)
def is_secret_header(name: str) -> bool:
    name = name.strip().lower()
    if name in _PUBLIC_HEADERS:
        return False
    name = name.removesuffix("-id")
    return name.rpartition("-")[2] in _SECRET_HEADER_WORDS or is_secret_name(name)


def is_user_name(name: str) -> bool:
    """Whether a field of this name says who is logging in."""
    return _USER.search(_joined(name)) is not None


def is_login_name(name: str) -> bool:
    """Whether a path's last segment, or an operation, of this name logs a user in."""
    return _LOGIN.search(_joined(name)) is not None


def is_plain(value: str) -> bool:
    """Whether it could stand in a page's text by chance, as a word or a number can."""
    return bool(_PLAIN.fullmatch(value)) and (len(value) < 6 or not _SAYS_SO.search(value))


def is_random(value: str) -> bool:
    """Whether it is long, with letters and digits mixed as they are in no name or slug."""
    if not _TOKEN_LETTERS.fullmatch(value) or value.startswith("/") or _UUID.fullmatch(value):
        return False
    return any(len(_LETTER_THEN_DIGIT.findall(run)) >= 2 for run in _LONG_RUN.findall(value))


def _joined(name: str) -> str:
    return "".join(words_in_name(name[-_MAX_NAME:]))


@lru_cache(maxsize=4096)
def _kind_of(name: str) -> Secrecy:
    """The most that the name alone can say."""
    words = words_in_name(name)
    if words and words[-1] in ("confirm", "confirmation"):
        words.pop()
    joined, last = "".join(words), words[-1] if words else ""
    if _PLACE.search(joined):
        return Secrecy.NONE
    if joined.endswith(_CREDENTIAL_ENDINGS) or last in _CREDENTIAL_WORDS or joined == "idtoken":
        return Secrecy.SURE
    if joined.endswith(_AMBIGUOUS_ENDINGS) or last in _AMBIGUOUS_WORDS or _KEY.fullmatch(joined):
        return Secrecy.LIKELY
    return Secrecy.NONE if last in _IDENTIFIER_WORDS else Secrecy.BY_SHAPE
