"""The practice site's HTML: its layout, and the challenge that it puts in a page's place."""

import re
from collections.abc import Iterable
from html import escape

NAME = "Thistledown Allotment"

_LAYOUT = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
{head}
</head>
<body>
<header><nav>
<a href="/">Home</a> <a href="/shop/">Shop</a> <a href="/about">About</a>
<a href="/members/">Members</a>
</nav></header>
<main><article>
<h1>{title}</h1>
{content}
</article></main>
<footer><p>{name} is a practice site. Everything on it is made up.</p></footer>
</body>
</html>
"""

_CHALLENGE = """<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><title>One moment, please</title></head>
<body>
<p>Checking your browser before you continue.</p>
<noscript>Enable JavaScript and cookies to continue.</noscript>
<form id="proof" method="post" action="/gate/answer">
<input type="hidden" name="ticket" value="{ticket}"><input type="hidden" name="sum">
</form>
<script>
var form = document.getElementById("proof"), sum = 0;
for (var i = 0; i < form.ticket.value.length; i++) sum += form.ticket.value.charCodeAt(i);
form.sum.value = sum;
setTimeout(function () {{ form.submit(); }}, 3000);
</script>
</body>
</html>
"""


def layout(title: str, content: str, head: str = "") -> str:
    return _LAYOUT.format(title=escape(title), content=content, head=head, name=NAME)


def redesigned(html: str) -> str:
    """The new theme leaves the title to a script. In a browser, all looks as it did."""
    script = "<script>document.title = document.querySelector('h1').textContent;</script>"
    untitled = re.sub(r"<title>.*?</title>", "<title></title>", html, count=1)
    return untitled.replace("</body>", f"{script}\n</body>")


def paragraphs(*texts: str) -> str:
    return "\n".join(f"<p>{escape(text)}</p>" for text in texts)


def link_list(links: Iterable[tuple[str, str]]) -> str:
    """A list of (address, label) pairs."""
    rows = (f'<li><a href="{escape(to)}">{escape(label)}</a></li>' for to, label in links)
    return "\n".join(["<ul>", *rows, "</ul>"])


def challenge(ticket: str) -> str:
    """Writes a challenge of no known vendor and over the size floor, known only by its shape."""
    return _CHALLENGE.format(ticket=escape(ticket))
