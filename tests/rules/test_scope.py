"""Which URLs belong to a walk."""

import pytest

from crawler.rules.scope import Scope, looks_like_a_file


@pytest.mark.parametrize(
    ("start", "url", "inside"),
    [
        ("https://a.test/docs/", "https://a.test/docs/deep/er?x=1", True),
        ("https://a.test/docs/", "http://WWW.a.test./docs/a", True),
        ("https://www.a.test/docs/", "https://a.test/docs", True),
        ("https://a.test/docs/index.html?from=/a/b", "https://a.test/docs/other", True),
        ("https://a.test/docs", "https://a.test/blog/", True),
        ("https://a.test/~me/é/", "https://a.test/%7Eme/%c3%a9/a", True),
        ("http://a.test:8080/", "https://a.test:8080/a", True),
        ("https://a.test/docs/", "https://a.test/", False),
        ("https://a.test/docs/", "https://a.test/docs-old/", False),
        ("https://a.test/docs/", "https://a.test/Docs/", False),
        ("https://a.test/docs/", "https://a.test/docs/%2e%2e/admin", False),
        ("https://a.test/", "https://shop.a.test/", False),
        ("https://a.test/", "https://a.test.b.test/", False),
        ("https://a.test/", "https://a.test:8080/", False),
        ("https://a.test/", "ftp://a.test/", False),
        ("nonsense", "nonsense", False),
    ],
)
def test_a_scope_is_a_host_and_a_directory(start, url, inside):
    scope = Scope()
    scope.add(start)
    assert (url in scope) is inside


def test_a_host_can_have_many_directories():
    scope = Scope()
    for url in ("http://a.test/x/y/z/", "http://a.test/w/", "http://b.test/x/"):
        scope.add(url)
    assert "http://a.test/x/y/z/page" in scope
    assert "http://a.test/w/1/2/3/4" in scope
    assert "http://a.test/x/y/page" not in scope
    assert "http://b.test/w/" not in scope


@pytest.mark.parametrize(
    "path", ["/a.PNG", "/a.tar.gz", "/a.css?v=1.html", "/a.pdf#p", "/a.txt", "/a.js;jsessionid=1"]
)
def test_an_extension_gives_a_file_away(path):
    assert looks_like_a_file(f"https://a.test{path}")


@pytest.mark.parametrize(
    "path",
    [
        "",
        "/",
        "/v1.2",
        "/node.js/",
        "/example.com",
        "/a.html",
        "/get.php?f=a.pdf",
        "/pdf",
        "/File:A.png",
    ],
)
def test_a_dot_alone_makes_no_file(path):
    assert not looks_like_a_file(f"https://a.zip{path}")
