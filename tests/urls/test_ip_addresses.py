"""Which addresses are public. These are tables: nothing here opens a connection."""

from ipaddress import ip_address

import pytest

from crawler.urls.ip_addresses import is_private, literal

PRIVATE = """
    0.0.0.0 10.1.2.3 100.64.0.0 100.127.255.255 127.9.9.9 169.254.1.1 172.16.0.0 172.31.255.255
    192.0.0.9 192.0.2.1 192.168.1.1 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 fe80::1 fe80::1%eth0 fec0::1 fd00::1 ff0e::1 100::1 2001::1 2001:db8::1 3fff::1
    ::ffff:10.0.0.1 ::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::127.0.0.1 64:ff9b:1::1 2002:c0a8:101::1
"""
PUBLIC = """
    11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.0.1.1 223.255.255.255
    2600::1 2001:200::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1::1
"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_special_addresses_are_private(address):
    assert is_private(ip_address(address))


@pytest.mark.parametrize("address", PUBLIC.split())
def test_their_neighbours_are_public(address):
    assert not is_private(ip_address(address))


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "127.0.0.1.", "127.1", "0x7f.1", "0177.0.0.1", "2130706433"]
)
def test_an_ipv4_address_is_known_in_any_spelling(host):
    assert literal(host) == ip_address("127.0.0.1")


def test_an_ipv6_address_may_have_brackets():
    assert literal("::1") == literal("[::1]") == ip_address("::1")


@pytest.mark.parametrize(
    "host", ["", "localhost", "1.de", "1.2.3.4.test", "1.2.3.256", "a:b", "1\ud800"]
)
def test_a_name_is_no_address(host):
    assert literal(host) is None
