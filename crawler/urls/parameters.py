"""Query parameters: those that only track a visitor, and the words in a name."""

import re

# A name belongs here only if no site could plausibly choose a page by it: dropping one that does
# loses pages in silence, while keeping one that does not merely costs a request.
_TRACKING = frozenset(
    """
    gclid gclsrc dclid gbraid wbraid gad_source gad_campaignid srsltid _ga _gl
    fbclid fb_action_ids fb_action_types fb_ref fb_source mibextid igshid igsh
    msclkid twclid ttclid yclid ysclid li_fat_id rdt_cid epik sccid _openstat
    irclickid cjevent ranmid raneaid ransiteid awc zanpid s_kwcid ef_id
    mc_cid mc_eid mkt_tok _hsenc _hsmi __hstc __hssc __hsfp hsctatracking _kx ck_subscriber_id
    vero_id vero_conv oly_anon_id oly_enc_id ml_subscriber ml_subscriber_hash elqtrackid
    pk_campaign pk_kwd pk_keyword pk_source pk_medium pk_content pk_cid pk_vid
    at_medium at_campaign wt.mc_id wt_mc xtor guccounter guce_referrer guce_referrer_sig
    """.split()  # noqa: SIM905
)
_SESSION = frozenset(
    {"phpsessid", "jsessionid", "asp.net_sessionid", "cfid", "cftoken", "oscsid", "zenid"}
)
_PREFIXES = ("utm_", "mtm_", "hsa_", "piwik_", "matomo_")

# These also number stories, conference talks and sittings of parliament.
_SESSION_IF_RANDOM = frozenset(
    {"sid", "sess", "sessid", "session", "sessionid", "session_id", "session-id"}
)
# One long run of letters and digits. A UUID does not count, because it often names a record.
_RANDOM = re.compile(r"(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{16,}")

_PATH_PARAMETER = re.compile(r";(?:jsessionid|phpsessid)=[^/;]*", re.IGNORECASE)
# ASP.NET's cookieless sessions: /(S(24 characters))/page.aspx
_PATH_SEGMENT = re.compile(r"/\(S\([a-z0-9]{24}\)\)(?=/)", re.IGNORECASE)
_MAY_HAVE_SESSION = re.compile(r"sess|sid=|cfid=|cftoken=|zenid=|/\(S\(", re.IGNORECASE)


def is_tracking(parameter: str) -> bool:
    """Whether a query's `name=value` says who is visiting, and nothing about what."""
    name = parameter.partition("=")[0].lower()
    return name in _TRACKING or name.startswith(_PREFIXES) or is_session(parameter)


def is_session(parameter: str) -> bool:
    """Whether a query's `name=value` is a session id."""
    name, _, value = parameter.partition("=")
    name = name.lower()
    if name in _SESSION_IF_RANDOM:
        return _RANDOM.fullmatch(value) is not None
    return name in _SESSION or name.startswith("aspsessionid")


def without_session(path: str) -> str:
    """`path` less the session ids that servers write into it for clients without cookies."""
    if ";" not in path and "(" not in path:
        return path
    return _PATH_SEGMENT.sub("", _PATH_PARAMETER.sub("", path))


def without_session_ids(url: str) -> str:
    """`url`, absolute or relative, less the session ids in its path and its query."""
    if not _MAY_HAVE_SESSION.search(url):
        return url
    rest, mark, fragment = url.partition("#")
    path, _, query = rest.partition("?")
    pairs = query.split("&")
    kept = [pair for pair in pairs if not is_session(pair)]
    query = rest[len(path) :] if kept == pairs else f"?{'&'.join(kept)}".removesuffix("?")
    return without_session(path) + query + mark + fragment


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words_in_name(name: str) -> list[str]:
    """`APIKey`, `apiKey` and `api_key` all give "api" and "key"."""
    return [word.lower() for word in _WORD.findall(name)]
