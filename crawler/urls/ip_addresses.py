"""Tells IP addresses from names, and public addresses from all the others."""

from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import ada_url

# The standard library's `is_private` differs between patch releases, so the ranges are listed.
_PRIVATE_V4 = tuple(
    IPv4Network(network)
    for network in (
        "0.0.0.0/8",  # this network, RFC 1122 §3.2.1.3
        "10.0.0.0/8",  # RFC 1918 §3
        "100.64.0.0/10",  # carrier-grade NAT, RFC 6598 §7
        "127.0.0.0/8",  # loopback
        "169.254.0.0/16",  # link-local, RFC 3927
        "172.16.0.0/12",  # RFC 1918 §3
        "192.0.0.0/24",  # protocol assignments, RFC 6890 §2.1
        "192.0.2.0/24",  # documentation, RFC 5737 §3
        "192.88.99.0/24",  # 6to4 relays, RFC 7526
        "192.168.0.0/16",  # RFC 1918 §3
        "198.18.0.0/15",  # benchmarking, RFC 2544
        "198.51.100.0/24",  # documentation
        "203.0.113.0/24",  # documentation
        "224.0.0.0/4",  # multicast
        "240.0.0.0/4",  # reserved, and broadcast
    )
)

# Loopback, link-local, unique local and multicast addresses all lie outside this block.
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_PRIVATE_V6 = (
    IPv6Network("2001::/23"),  # protocol assignments, Teredo among them, RFC 2928
    IPv6Network("2001:db8::/32"),  # documentation, RFC 3849
    IPv6Network("3fff::/20"),  # documentation, RFC 9637
)

# Each with the number of bits that follow the IPv4 address it carries.
_CARRIERS_OF_V4 = (
    (IPv6Network("::ffff:0:0/96"), 0),  # mapped, RFC 4291 §2.5.5.2
    (IPv6Network("64:ff9b::/96"), 0),  # NAT64, RFC 6052 §2.1
    (IPv6Network("2002::/16"), 80),  # 6to4, RFC 3056 §2
)

_IPV4_CHARACTERS = "0123456789abcdefABCDEFxX."


def literal(host: str) -> IPv4Address | IPv6Address | None:
    """The address that `host` spells, in any form a resolver would take; None for a name."""
    try:
        if ":" in host:
            return IPv6Address(host.removeprefix("[").removesuffix("]"))
        if host[:1].isdigit() and not host.strip(_IPV4_CHARACTERS):
            return ip_address(ada_url.URL(f"http://{host}/").hostname)
    except ValueError:
        pass
    return None


def is_private(address: IPv4Address | IPv6Address) -> bool:
    """Whether `address` is anything but an ordinary host on the public internet."""
    if isinstance(address, IPv4Address):
        return any(address in network for network in _PRIVATE_V4)
    for network, shift in _CARRIERS_OF_V4:
        if address in network:
            return is_private(IPv4Address((int(address) >> shift) & 0xFFFFFFFF))
    return address not in _GLOBAL_UNICAST or any(address in network for network in _PRIVATE_V6)
