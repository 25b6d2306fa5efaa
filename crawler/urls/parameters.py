"""Query parameters: those that only track a visitor, session ids, and the words in a name."""

import re
from collections.abc import Iterable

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
    utm_source utm_medium utm_campaign utm_term utm_content utm_id utm_name utm_cid utm_reader
    utm_referrer utm_social utm_social-type utm_brand utm_place utm_pubreferrer utm_swu utm_viz_id
    utm_source_platform utm_creative_format utm_marketing_tactic utm_expid utm_nooverride
    mtm_source mtm_medium mtm_campaign mtm_keyword mtm_kwd mtm_content mtm_cid mtm_group
    mtm_placement matomo_campaign matomo_kwd matomo_keyword piwik_campaign piwik_kwd piwik_keyword
    hsa_acc hsa_cam hsa_grp hsa_ad hsa_src hsa_tgt hsa_kw hsa_mt hsa_net hsa_ver hsa_la hsa_ol
    at_medium at_campaign wt.mc_id wt_mc xtor guccounter guce_referrer guce_referrer_sig
    """.split()  # noqa: SIM905
)
_SESSION = frozenset(
    {"phpsessid", "jsessionid", "asp.net_sessionid", "cfid", "cftoken", "oscsid", "zenid"}
)

# These also number stories, conference talks and sittings of parliament, so it takes evidence.
_MAY_BE_SESSION = frozenset(
    {"sid", "sess", "sessid", "session", "sessionid", "session_id", "session-id"}
)
_RANDOM = re.compile(r"(?=[A-Za-z-]*[0-9])(?=[0-9-]*[A-Za-z])[A-Za-z0-9-]{16,}")
_MAX_SESSION_IDS = 50_000
_shown_ids: dict[str, set[str]] = {}
"""Recent session ids, as `name=value` or as a cookie's value, with the hosts that showed them."""
_HOST = re.compile(r"https?://(?:[^/?#@]*@)?(?:www\.)?(\[[^]]*]|[^/?#:]*)", re.IGNORECASE)

_PATH_PARAMETER = re.compile(r";(?:jsessionid|phpsessid)=[^/;]*", re.IGNORECASE)
# ASP.NET's cookieless sessions: /(S(24 characters))/page.aspx
_PATH_SEGMENT = re.compile(r"/\(S\([a-z0-9]{24}\)\)(?=/)", re.IGNORECASE)
_MAY_HAVE_SESSION = re.compile(r"sess|sid=|cfid=|cftoken=|zenid=|/\(S\(", re.IGNORECASE)


def is_tracking(parameter: str, url: str = "") -> bool:
    """Whether a query's `name=value` says who is visiting, and nothing about what."""
    name = parameter.partition("=")[0].lower()
    return name in _TRACKING or is_session(parameter, url)


def is_session(parameter: str, url: str = "") -> bool:
    """Whether a query's `name=value` is a session id, by its name or by what its site has shown.

    Without an absolute `url`, any site's word will do.
    """
    name = parameter.partition("=")[0].lower()
    return name in _SESSION or name.startswith("aspsessionid") or _was_shown(parameter, url)


def may_be_session(parameter: str) -> bool:
    """Whether it is one, or is spelt like one."""
    name, _, value = parameter.partition("=")
    return (name.lower() in _MAY_BE_SESSION and is_random(value)) or is_session(parameter)


def is_random(value: str) -> bool:
    return _RANDOM.fullmatch(value) is not None


def note_session_ids(ids: Iterable[str], url: str) -> None:
    """From now on these are no part of an identity on `url`'s host, and are not written down."""
    for each in ids:
        _shown_ids[each] = _shown_ids.pop(each, set()) | {_host(url)}
        if len(_shown_ids) > _MAX_SESSION_IDS:
            for old in list(_shown_ids)[: _MAX_SESSION_IDS // 2]:
                del _shown_ids[old]


def noted_session_ids(url: str) -> list[str]:
    """The parameters of `url` that are session ids only by what its site has shown."""
    return [pair for pair in parameters_of(url) if _was_shown(pair, url)] if _shown_ids else []


def parameters_of(url: str) -> list[str]:
    """Each `name=value` of its query, as it is written."""
    query = url.partition("#")[0].partition("?")[2]
    return [pair for pair in query.split("&") if pair] if query else []


def without_parameters(url: str, unwanted: Iterable[str]) -> str:
    """`url` less its fragment, and less these parameters, each given as `name=value`."""
    gone, place = set(unwanted), url.partition("#")[0].partition("?")[0]
    query = "&".join(pair for pair in parameters_of(url) if pair not in gone)
    return f"{place}?{query}" if query else place


def _was_shown(parameter: str, url: str) -> bool:
    name, _, value = parameter.partition("=")
    hosts = _shown_ids.get(parameter, set())
    if value in _shown_ids and name.lower() in _MAY_BE_SESSION:
        hosts = hosts | _shown_ids[value]
    return bool(hosts) and _host(url) in {"", *hosts}


def _host(url: str) -> str:
    return found[1].lower() if (found := _HOST.match(url)) else ""


def without_session(path: str) -> str:
    """`path` less the session ids that servers write into it for clients without cookies."""
    if ";" not in path and "(" not in path:
        return path
    return _PATH_SEGMENT.sub("", _PATH_PARAMETER.sub("", path))


def without_session_ids(url: str) -> str:
    """`url`, absolute or relative, less the session ids in its path and its query."""
    if "?" not in url and ";" not in url and "(" not in url:
        return url
    if not (_MAY_HAVE_SESSION.search(url) or (_shown_ids and "=" in url)):
        return url
    rest, mark, fragment = url.partition("#")
    path, _, query = rest.partition("?")
    pairs = query.split("&")
    kept = [pair for pair in pairs if not is_session(pair, url)]
    query = rest[len(path) :] if kept == pairs else f"?{'&'.join(kept)}".removesuffix("?")
    return without_session(path) + query + mark + fragment


def without_format1_parameters(url: str) -> str:
    """Format 1 also dropped these by their spelling alone, and its stored hashes leave them out."""
    prefixes = ("utm_", "mtm_", "hsa_", "piwik_", "matomo_")
    dropped = [
        pair
        for pair in parameters_of(url)
        if pair.lower().startswith(prefixes)
        or (may_be_session(pair) and pair.partition("=")[2].isalnum())
    ]
    return without_parameters(url, dropped) if dropped else url


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words_in_name(name: str) -> list[str]:
    """`APIKey`, `apiKey` and `api_key` all give "api" and "key"."""
    return [word.lower() for word in _WORD.findall(name)]
