"""Finds the source that a host belongs to, by the Public Suffix List."""

from functools import cache, lru_cache

from publicsuffixlist import PublicSuffixList

from crawler.urls.ip_addresses import literal


@lru_cache(maxsize=16_384)
def source_of(host: str) -> str:
    """The registrable domain of `host`, or the host itself where it has none."""
    if (address := literal(host)) is not None:
        # Python 3.13 prints a mapped address with a dotted tail. A source is stored, so it
        # keeps the one spelling that URLs use.
        if address.version == 6 and int(address) >> 32 == 0xFFFF:
            return f"::ffff:{int(address) >> 16 & 0xFFFF:x}:{int(address) & 0xFFFF:x}"
        return str(address)
    name = host.lower().removesuffix(".")
    registrable: str | None = _suffixes().privatesuffix(name)
    return registrable or name


def is_public_suffix(domain: str) -> bool:
    """Whether strangers share `domain`, so that no cookie may be set on it (RFC 6265 §5.3)."""
    name = domain.strip(".")
    return literal(name) is None and bool(_suffixes().is_public(name))


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_unknown=True, only_icann=False)
