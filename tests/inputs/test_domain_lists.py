"""Deny lists, as people save them."""

import pytest

from crawler.base.errors import UserError
from crawler.inputs.domain_lists import Domains, domain_of, read_domains

BOTH = {"ads.example", "xn--bcher-kva.example"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "ads.example\nbücher.example\n",
        "Sites to avoid\r\n\r\n ADS.example. \r\nXN--BCHER-KVA.example  # asked us to\r\n",
        "Domain\nads.example\n*.bücher.example",
        "*.ads.example\r.bücher.example\r",
        "# hosts\n127.0.0.1 localhost localhost.localdomain\n::1 ip6-localhost\n0.0.0.0 0.0.0.0\n"
        "fe80::1%lo0 localhost\n0.0.0.0\tads.example bücher.example # two\n",
        "[Adblock Plus 2.0]\n! Title: ours\n||ads.example^\n||bücher.example^\n",
        "reason;domain\nasked;*.ads.example\nspam;https://bücher.example/shop?a=1\n",
        '"ads.example"\n"bücher.example"\n',
        "ads.example, bücher.example\n",
        "ads.example bücher.example\n",
    ],
)
def test_any_usual_form_gives_the_same_domains(text, encoding):
    assert read_domains(text.encode(encoding), "deny.txt") == BOTH


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        *("", " \r\n\t\n", "# none yet\n\n", "domain\n", "Domain;Why\n;\n", ",,\n", '""\n'),
        *("sep=;\n", "[Adblock Plus 2.0]\n! Title: ours\n", "127.0.0.1 localhost\n"),
    ],
)
def test_a_list_with_no_domain_is_refused(text, encoding):
    with pytest.raises(UserError, match=r"deny\.txt"):
        read_domains(text.encode(encoding), "deny.txt")


@pytest.mark.parametrize("bad", ["ads,example", "ads*.example", "example", "10.0.0.0/8"])
def test_a_line_that_cannot_be_read_is_named(bad):
    with pytest.raises(UserError, match=r"deny\.txt line 3: .* is not a domain"):
        read_domains(f"a.example\nb.example\n{bad}\nc.example\n".encode(), "deny.txt")


@pytest.mark.parametrize(
    ("listed", "host", "denied"),
    [
        ("a.test", "a.test", True),
        ("a.test", "x.y.a.test", True),
        ("a.test", "ba.test", False),
        ("a.test", "a.test.org", False),
        ("x.a.test", "a.test", False),
        ("*.A.test.", "a.test", True),
        ("https://www.a.test/page", "a.test", True),
        ("www.a.test", "shop.a.test", False),
        ("ru", "a.ru", True),
        ("Bücher.test", "www.xn--bcher-kva.test", True),
        ("192.0.2.1", "192.0.2.1", True),
        ("2.1", "192.0.2.1", False),
        ("2001:DB8:0::1", "2001:db8::1", True),
    ],
)
def test_a_domain_covers_what_lies_below_it(listed, host, denied):
    assert (Domains([domain_of(listed)]).covering(host) is not None) is denied
