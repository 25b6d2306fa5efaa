"""Reads from a page the few features that tell a challenge from content."""

import re
from functools import cached_property

from turbohtml import Element

from crawler.extract.page import Page
from crawler.extract.readings import remembered
from crawler.extract.text.plain_text import latin_letters, min_latin_letters, visible_text
from crawler.rules.challenges import refusal_phrases

# In letters. The wordiest challenges explain themselves in about 1,500.
_SPARSE = 2500
_BARE = 300
_SENTENCE = 30
# A page this large with this many links is a site's own, and its text need not be read.
_LARGE = 60_000
_MANY_LINKS = re.compile(r"(?:(?>.*?</a>)){40}", re.DOTALL)
_MANY_TAGS = 20_000
_CODE_READ = 500_000
_SKIP_LINKS = ['a[href^="#"]']

_NOT_LETTERS = re.compile(r"[\W\d_]+")
# Each reference has this, and searching for it is ten times quicker.
_CODE = re.compile(r"\d(?:[\w.-]{3}|(?<=[\w.-]{4}))")
_IDEOGRAPHS = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]")
# Measurement and monitoring, which sites and their CDNs add to any page.
_PASSIVE = re.compile(
    r"analytics|googletag|gtag\(|datalayer|adsbygoogle|googlesyndication|\b_gaq|\b_paq|matomo|piwik"
    r"|plausible|fathom|umami|goatcounter|hotjar|clarity\.ms|fbq\(|fbevents|metrika|hm\.baidu"
    r"|segment\.com|newrelic|nreum|sentry|boomr|beacon|/cdn-cgi/|__cf\$cv|/akam/|bazadebezolkoh"
)
_ANSWER_FIELD = re.compile(r"captcha|answer|challenge|verif|solution|characters|\bcode\b|turnstile")
_FIELDS = "input, textarea, select"
_UNFILLED = {"hidden", "submit", "button", "image", "reset", "checkbox"}
_DECORATION = re.compile(r"logo|spin|load|captcha|pixel|shield|icon|track|^$")
_MOUNTS = (
    "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, #q-app, #application, #mount, #main-app, "
    "[id$=-root], [id$=-app], [id^=app-], [id^=react], app-root, [ng-app], [ng-view], [ui-view], "
    "[data-reactroot], [data-v-app], [data-sveltekit-preload-data]"
)


class Features:
    """Each is lower-case where it is text, and is worked out only if a rule asks for it."""

    def __init__(self, page: Page) -> None:
        self.page, self.readings = page, page.readings

    @property
    @remembered
    def is_sparse(self) -> bool:
        """Whether it says little enough to be a challenge at all."""
        html = self.page.html
        if len(html) > _LARGE and (_MANY_LINKS.match(html) or html.count("<") > _MANY_TAGS):
            return False
        if (
            _SPARSE < len(html) <= _LARGE
            and min_latin_letters(self.page.tree, _SKIP_LINKS) > _SPARSE
        ):
            return False
        return not self.page.too_many_tags and self.letters <= _SPARSE

    @property
    def is_bare(self) -> bool:
        """Whether it says no more than a few sentences."""
        return self.letters <= _BARE

    @cached_property
    def _shown(self) -> str:
        return visible_text(self.page.tree, _SKIP_LINKS)[:50_000]

    @cached_property
    def text(self) -> str:
        return refusal_phrases.plain(self._shown)

    @cached_property
    def letters(self) -> int:
        """How much it says; the count stops somewhere past what a sparse page may have."""
        latin = latin_letters(self._shown)
        if latin > _SPARSE or self._shown.isascii():
            return latin
        start = _NOT_LETTERS.sub("", self.text[: 2 * _SPARSE])
        if len(start) > _SPARSE:
            return len(start)
        letters = start + _NOT_LETTERS.sub("", self.text[2 * _SPARSE :])
        # An ideograph says about as much as three letters.
        return len(letters) + 2 * len(_IDEOGRAPHS.findall(letters))

    @cached_property
    def speech(self) -> str:
        """What the page says in its own voice: with `<noscript>`, and without what it quotes."""
        own = visible_text(self.page.tree, ["code", "pre", "q", "blockquote"])
        fallback = " ".join(self._texts("noscript"))
        return refusal_phrases.unquoted(refusal_phrases.plain(f"{own[:50_000]} {fallback[:2000]}"))

    @property
    @remembered
    def title(self) -> str:
        return refusal_phrases.plain(self.page.title or "")[:300]

    @property
    @remembered
    def heading(self) -> str:
        # A heading inside a real form labels one of its fields, such as its captcha.
        aside = "noscript, form" if self.has_real_form else "noscript"
        headings = (e for e in self.page.select("h1, h2, h3")[:10] if e.closest(aside) is None)
        return next((text for e in headings if (text := refusal_phrases.plain(e.text)[:300])), "")

    @cached_property
    def headline(self) -> str:
        return refusal_phrases.unquoted(f"{self.title} | {self.heading}")

    @cached_property
    def vocabulary(self) -> int:
        """How many different words of refusal it uses."""
        return len(set(refusal_phrases.VOCABULARY.findall(f"{self.title} {self.speech}")))

    @cached_property
    def has_reference(self) -> bool:
        found = _CODE.search(self.text) and refusal_phrases.REFERENCE.search(self.text)
        return bool(found) and not self.page.matches("pre, q")

    @cached_property
    def is_prose(self) -> bool:
        """Whether it presents itself as a piece of writing."""
        if self.letters < _SENTENCE:
            return False
        return refusal_phrases.DISCUSSION.search(self.headline) is not None or self.page.matches(
            "article time, meta[property='og:type'][content=article], meta[name=author]"
        )

    @cached_property
    def links(self) -> int:
        return len(self.page.select('a[href]:not([href^="#"]), area[href]'))

    @cached_property
    def code(self) -> list[str]:
        """Its inline scripts, but for data and measurement."""
        if not (self._has(b"<script") or self._has(b"onload")):
            return []
        scripts = self._texts("script:not([src]):not([type*=json i]):not([type*=template i])")
        scripts += self._values("body[onload]", "onload")
        lowered = (script.strip().lower() for script in scripts)
        return [script for script in lowered if script and not _PASSIVE.search(script[:4000])]

    @cached_property
    def script_sources(self) -> list[str]:
        """Its scripts' addresses, but for measurement."""
        sources = self._values("script[src]", "src") if self._has(b"<script") else []
        return [src for src in sources if not _PASSIVE.search(src)]

    @property
    def has_script(self) -> bool:
        return bool(self.code or self.script_sources)

    @cached_property
    def addresses(self) -> str:
        """Where its scripts, styles, frames, forms and refreshes point."""
        places = (
            *self._values("script[src], iframe[src]", "src"),
            *self._values("link[rel~=stylesheet i]", "href"),
            *self._values("form[action]", "action"),
            *self._values("meta[http-equiv=refresh i]", "content"),
        )
        return "\n".join(places)

    @cached_property
    def all_code(self) -> str:
        return "\n".join(self._texts("script:not([type*=json i])")).lower()

    @cached_property
    def has_real_form(self) -> bool:
        """Whether it asks for anything but a captcha's answer: a login, a message, a search."""
        return any(map(self._has, (b"<input", b"<textarea", b"<select"))) and any(
            (field.attr("type") or "").lower() not in _UNFILLED
            and not _ANSWER_FIELD.search(_described(field, "name", "id", "placeholder"))
            for field in self.page.select(_FIELDS)
        )

    @cached_property
    def has_token_form(self) -> bool:
        """Whether its forms only carry hidden values back to the site."""
        if not self._has(b"<form"):
            return False
        return not self.has_real_form and self.page.matches("form input[type=hidden i]")

    @cached_property
    def has_media(self) -> bool:
        """Whether something other than text could be its content."""
        if self.page.matches("video, audio, canvas, object, embed, frame, picture, figure"):
            return True
        return any(
            element.closest("noscript") is None
            and element.attr("width") not in ("0", "1")
            and "none" not in (element.attr("style") or "")
            and not _DECORATION.search(_described(element, "src", "data-src", "id", "class")[:200])
            for element in self.page.select("img, iframe")[:200]
        )

    @cached_property
    def has_mount(self) -> bool:
        """Whether it has an element of the kind that frameworks render into."""
        return self.page.matches(_MOUNTS) or any(
            "-" in (element.tag or "") for element in self.page.select("body > *")
        )

    @cached_property
    def assets(self) -> int:
        linked = self.page.select("link[rel~=stylesheet i], link[rel*=preload], link[rel=manifest]")
        return len(linked) + len(self.script_sources)

    @cached_property
    def is_noindex(self) -> bool:
        return any(name == "robots" and "noindex" in v.lower() for name, v in self.page.metas)

    def _has(self, markup: bytes) -> bool:
        return markup in self.page.lowered

    def _texts(self, css: str) -> list[str]:
        return [element.text[:_CODE_READ] for element in self.page.select(css)[:200]]

    def _values(self, css: str, attribute: str) -> list[str]:
        return [(element.attr(attribute) or "").lower() for element in self.page.select(css)]


def _described(element: Element, *attributes: str) -> str:
    return " ".join(filter(None, (element.attr(name) for name in attributes))).lower()
