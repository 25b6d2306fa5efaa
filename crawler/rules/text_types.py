"""Tells by type and address whether a response may be prose in plain text or Markdown."""

import re

from crawler.rules.scope import file_name

_MARKDOWN = frozenset({"md", "markdown"})
_TEXT_TYPES = frozenset({"text/plain", "text/markdown", "text/x-markdown"})
_VAGUE_TYPES = frozenset({"text/plain", "application/octet-stream", "binary/octet-stream"})
# Servers send source code and data as text/plain too, so any other ending is taken for those.
_PROSE_ENDINGS = _MARKDOWN | {"txt", "text", "rst", "adoc", "mdx"}
_PAGE_ENDINGS = frozenset({"html", "htm", "php", "asp", "aspx", "jsp", "cgi"})
_FOR_PROGRAMS = re.compile(
    r"""(?:robots|(?:app-)?ads|security|cmakelists|(?:dev-|test-)?requirements[\w-]*|constraints
        |sitemap[\w-]*|urllist|\w*sums?)\.txt
    |.*\.(?:py|c|h|cpp|java|js|rb|sh|go|rs|php|pl|css|json|xml|sql)\.txt
    |(?:make|docker|gem|rake|jenkins)file|\..*""",
    re.VERBOSE,
)


def meant_type(media: str, url: str) -> str:
    """Many servers do not know Markdown's extension."""
    vague = media in _VAGUE_TYPES and file_name(url).rpartition(".")[2] in _MARKDOWN
    return "text/markdown" if vague else media


def is_text_type(media: str) -> bool:
    return media in _TEXT_TYPES


def may_be_prose(url: str) -> bool:
    """Whether a text at this address is not, by its name, code or a file for programs."""
    name = file_name(url)
    if _FOR_PROGRAMS.fullmatch(name[-200:]) or "/.well-known/" in url:
        return False
    _, dot, ending = name.rpartition(".")
    return not dot or not ending[:1].isalpha() or ending in _PROSE_ENDINGS | _PAGE_ENDINGS


def looks_like_text(url: str) -> bool:
    """Whether a link is worth following for a text document."""
    name = file_name(url)
    # Documentation generators publish each page's source beside it, under such a name.
    source = name.endswith((".rst.txt", ".md.txt", ".ipynb.txt"))
    return name.endswith((".txt", ".md", ".markdown")) and not source and may_be_prose(url)
