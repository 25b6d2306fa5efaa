"""Whose answer it is: the proxy's or the site's."""

import pytest

from crawler.rules.proxies.errors import Leg, ProxyProblem, proxy_error


@pytest.mark.parametrize(
    ("leg", "status", "header", "problem"),
    [
        (Leg.CONNECT, 200, "", None),
        (Leg.CONNECT, 407, "", ProxyProblem.DENIED),
        (Leg.CONNECT, 429, "", ProxyProblem.BUSY),
        (Leg.CONNECT, 404, "", ProxyProblem.FAILED),
        (Leg.CONNECT, 302, "", ProxyProblem.FAILED),
        (Leg.FORWARDED, 407, "", ProxyProblem.DENIED),
        (Leg.FORWARDED, 401, "Server: tinyproxy/1.11.1", ProxyProblem.DENIED),
        (Leg.FORWARDED, 403, "X-Squid-Error: ERR_ACCESS_DENIED 0", ProxyProblem.FAILED),
        (Leg.FORWARDED, 429, "Proxy-Status: edge; error=http_request_denied", ProxyProblem.FAILED),
        (Leg.FORWARDED, 404, "Proxy-Status: edge; received-status=404", None),
        (Leg.FORWARDED, 404, "Via: 1.1 here (tinyproxy/1.11.1)", None),
        (Leg.FORWARDED, 429, "X-Crawlera-Version: 1.60.1", None),
        (Leg.TUNNELLED, 407, "", None),
        (Leg.TUNNELLED, 403, "X-Squid-Error: ERR_ACCESS_DENIED 0", None),
        (Leg.TUNNELLED, 503, "Zyte-Request-ID: 1", None),
        (Leg.TUNNELLED, 503, "X-Crawlera-Error: banned", ProxyProblem.BANNED),
        (Leg.TUNNELLED, 503, "X-Crawlera-Error: noslaves", ProxyProblem.BUSY),
        (Leg.TUNNELLED, 502, "X-Crawlera-Error: nxdomain", ProxyProblem.FAILED),
        (Leg.TUNNELLED, 520, "Zyte-Error-Type: /download/temporary-error", ProxyProblem.BANNED),
        (Leg.TUNNELLED, 451, "Zyte-Error-Type: /download/domain-forbidden", ProxyProblem.FAILED),
        (Leg.TUNNELLED, 403, "Zyte-Error-Type: /auth/account-suspended", ProxyProblem.DENIED),
    ],
)
def test_an_error_is_the_proxys_only_by_its_own_signs(leg, status, header, problem):
    name, _, value = header.encode().partition(b": ")
    error = proxy_error(leg, status, [(name, value)], 0)
    assert (error and error.problem) == problem
