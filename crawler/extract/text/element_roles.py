"""Tells what an element is for, by its tag and by the names that templates commonly give it."""

import re
from functools import lru_cache

# Bits of a plain int: these are tested for every element, and an IntFlag is ten times slower.
UNSEEN = 1
"""Hidden, or a control."""
FRAME = 2
"""Surely around the content: a menu, a footer, a cookie notice."""
EXTRA = 4
"""Named like something beside the content, as the box around a whole page may also be."""
TRIMMING = 8
"""A caption or a byline: part of a manual, but not of an article's body."""
COMMENT = 16
MAIN = 32
BODY = 64
"""Named as the text of an article."""
POST = 128
FORUM = 256
SECTION = 512
MENU = 1024
"""A frame that may be all there is to a table of contents."""
POSTER = 2048
"""What a forum repeats with each of a member's posts."""
HEADER = 4096
"""Of the site, unless it is within the content."""

_TAGS = {
    **dict.fromkeys(("button", "annotation", "annotation-xml", "rp", "rt"), UNSEEN),
    **dict.fromkeys(("footer", "dialog"), FRAME),
    **dict.fromkeys(("aside", "form", "noscript", "label"), EXTRA),
    **dict.fromkeys(("figcaption", "time"), TRIMMING),
    "nav": FRAME | MENU,
    "header": HEADER,
    "main": MAIN,
    "section": SECTION,
}
_ARIA = {
    **dict.fromkeys(("banner", "contentinfo", "dialog", "alertdialog", "search"), FRAME),
    **dict.fromkeys(("menu", "menubar", "toolbar"), FRAME),
    "navigation": FRAME | MENU,
    "complementary": EXTRA,
    "tooltip": UNSEEN,
    "main": MAIN,
}
# A name is a class or an id. Its words are compared one and two at a time, run together, so that
# "readmore" stands for "read-more", "post_read_more" and "ReadMoreLink".
_ANYWHERE = {
    FRAME: """footer sitefooter pagefooter mainfooter navfooter navbar navheader navlinks breadcrumb
        breadcrumbs consent gdpr cookiebanner cookienotice cookieconsent cookiebar cookielaw
        cookiepopup cookiemessage cookiewarning cookienotification cookiesbanner cookiebot""",
    EXTRA: """nav topnav mainnav subnav sidenav menu topmenu mainmenu submenu navigation sidebar
        navigate sphinxsidebar rail masthead topbar toolbar cookie cookies pagination pager paging
        search login modal popup share sharing sharedaddy social related relatedposts recommended
        recommendations recirculation trending popular readmore readalso readnext morestories
        morefrom morenews newsletter subscribe subscription signup promo cta sponsored ad ads advert
        advertisement advertising banner widget tags copyright disclaimer authorbio authorbox bio
        respond buttons btn noprint feedback nocontent""",
    TRIMMING: """caption credit credits byline author meta timestamp date published posted gallery
        slideshow carousel categories""",
    COMMENT: "comment comments commentlist",
    POSTER: """signature signaturecontainer postprofile userinfo userdetails userextras authorinfo
        reactions poster authorstatistics authorinformation""",
    FORUM: "forum forums viewtopic viewthread showtopic showthread",
}
_AT_THE_END = {
    BODY: """articlebody articlecontent articletext entrybody entrycontent entrytext storybody
        storycontent storytext postbody postcontent posttext newsbody newscontent newstext""",
    POST: """post postbit postbody postcontent posttext postcontainer postwrapper postmessage
        message messagebody messagecontent answer question reply comment commentbody commtext""",
}
_WHOLE = {
    UNSEEN: """sronly visuallyhidden screenreadertext screenreaderonly headerlink hashlink lineno
        linenos linenodiv mweditsection skiplink skiptocontent katexhtml""",
    FRAME: "cookie",
    HEADER: "header",
    EXTRA: "siteheader topheader globalheader",
    FORUM: "topic thread discussion",
    SECTION: "section sect1 sect2 sect3 sect4 refsect1 refsect2 chapter refentry",
}


def _by_word(table: dict[int, str]) -> dict[str, int]:
    found: dict[str, int] = {}
    for role, words in table.items():
        for word in words.split():
            found[word] = found.get(word, 0) | role
    return found


_ROLES_ANYWHERE, _ROLES_AT_THE_END, _ROLES_WHOLE = map(_by_word, (_ANYWHERE, _AT_THE_END, _WHOLE))
_FIRST_WORDS = frozenset(
    key[:length]
    for key in (*_ROLES_ANYWHERE, *_ROLES_AT_THE_END, *_ROLES_WHOLE)
    for length in range(2, len(key) + 1)
)
# These tell a state or a subject, as in "has-sidebar" and "tag-social", or they are styling.
_STATES = frozenset({"has", "with", "no", "not", "without"})
_SUBJECTS = frozenset({"is", "tag", "category", "language", "highlight"})
_NOTE = re.compile(r"note|admonition|callout|quote|topic|warning|tip|starlight-aside")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_ATTRIBUTE = re.compile(r' (class|id|role|itemprop|itemtype|hidden|aria-hidden|style)="([^"]*)"')
_NOT_SHOWN = re.compile(r"display: ?none|visibility: ?hidden")
# Their ids are mostly made from their words, as in <section id="cookie-objects">.
_ANCHORS = frozenset({"section", "h1", "h2", "h3", "h4", "h5", "h6", "dt", "span", "a", "tr"})
# Each name of a COMMENT or a BODY has one of these.
_OF_A_TEXT = re.compile("comment|body|content|text")
_NEVER_BESIDE = frozenset({"h1", "h2", "h3", "h4", "h5", "h6", "tr", "th"})
_MAX_NAME = 80
_MAX_TAG = 2000


def role_of(tag: str, attributes: str) -> int:
    """`attributes` are as the parser writes them back: each after a space, in double quotes."""
    if not attributes:
        return _TAGS.get(tag, 0)
    if tag == "a":
        # Its address would make every link a new case for the cache.
        name = attributes.partition(' class="')[2].partition('"')[0]
        return _role(tag, f' class="{name[:_MAX_TAG]}"') if name else 0
    if tag in _ANCHORS and ' id="' in attributes and not _may_be_named_by_id(tag, attributes):
        # So would the id of each heading and definition.
        before, _, rest = attributes.partition(' id="')
        attributes = before + rest.partition('"')[2]
    return _role(tag, attributes[:_MAX_TAG])


def _may_be_named_by_id(tag: str, attributes: str) -> bool:
    styled_section = tag == "section" and " class=" in attributes
    return styled_section or _OF_A_TEXT.search(attributes.lower()) is not None


def forget() -> None:
    """Empties the caches, so that a benchmark can measure pages as if they were new."""
    _role.cache_clear()
    _named.cache_clear()


@lru_cache(maxsize=4096)
def _role(tag: str, attributes: str) -> int:
    role = _TAGS.get(tag, 0)
    if not (found := dict(_ATTRIBUTE.findall(attributes))):
        return role
    classes, aria = found.get("class", ""), found.get("role")
    for name in classes.split():
        role |= _named(name[:_MAX_NAME])
    if (name := found.get("id")) and not name.isupper():
        named = _named(name[:_MAX_NAME])
        if tag in _ANCHORS or role & SECTION:
            named &= COMMENT | BODY | (FRAME if tag == "section" and classes else 0)
        role |= named
    if tag in _NEVER_BESIDE:
        role &= ~(HEADER | TRIMMING)
    if aria:
        role |= _ARIA.get(aria, 0)
    if role & EXTRA and (aria == "note" or (tag == "aside" and _NOTE.search(classes))):
        role &= ~EXTRA
    if found.get("itemtype", "").endswith(("DiscussionForumPosting", "QAPage")):
        role |= FORUM
    if "articleBody" in found.get("itemprop", ""):
        role = role & ~(EXTRA | TRIMMING) | BODY
    hidden = found.get("hidden", "until-found") != "until-found" or (
        "style" in found and _NOT_SHOWN.search(found["style"])
    )
    # The other tabs of a code sample are one click away.
    if (hidden or found.get("aria-hidden") == "true") and aria != "tabpanel":
        role |= UNSEEN
    return role


@lru_cache(maxsize=8192)
def _named(name: str) -> int:
    words = _WORD.findall(name)
    if not name.islower():
        words = [word.lower() for word in words]
    if _FIRST_WORDS.isdisjoint(words):
        return 0
    if words[0] in _SUBJECTS or ":" in name or not _STATES.isdisjoint(words):
        return 0
    role = _ROLES_WHOLE.get(name, 0) | _ROLES_WHOLE.get("".join(words), 0)
    before = ""
    for word in words:
        role |= _ROLES_ANYWHERE.get(word, 0) | _ROLES_ANYWHERE.get(before + word, 0)
        before = word
    return role | _ROLES_AT_THE_END.get(before, 0) | _ROLES_AT_THE_END.get("".join(words[-2:]), 0)
