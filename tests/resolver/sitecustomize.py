"""Stands in for DNS in a crawl under test: *.localhost is loopback, and no other name exists.

Not every system resolves *.localhost (RFC 6761 section 6.3), and no test may ask a real resolver.
With DOT_TEST_ADDRESS in the environment, *.test is that loopback address.
"""

import ipaddress
import os
import socket

_getaddrinfo = socket.getaddrinfo


def _address(host):
    name = host.decode() if isinstance(host, bytes) else host
    if not name:
        return name
    if name.lower().rstrip(".").rpartition(".")[2] == "localhost":
        return "127.0.0.1"
    if name.endswith(".test") and "DOT_TEST_ADDRESS" in os.environ:
        return os.environ["DOT_TEST_ADDRESS"]
    try:
        return str(ipaddress.ip_address(name))
    except ValueError:
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known") from None


def getaddrinfo(host, *args, **kwargs):
    return _getaddrinfo(_address(host), *args, **kwargs)


socket.getaddrinfo = getaddrinfo
socket.gethostbyname = _address
