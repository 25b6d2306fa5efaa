"""Reads a country's code or name as its ISO 3166-1 alpha-2 code."""

import gettext
import re
import unicodedata
from collections.abc import Iterator
from functools import cache

# Names in common use that the standard does not list.
_COMMON = {
    "AE": "UAE",
    "BN": "Brunei",
    "CD": "DR Congo, DRC, Democratic Republic of the Congo, Congo-Kinshasa",
    "CG": "Congo-Brazzaville",
    "CI": "Ivory Coast",
    "CN": "PRC, Mainland China",
    "CV": "Cape Verde",
    "FK": "Falkland Islands",
    "FM": "Micronesia",
    "GB": "UK, Great Britain, Britain, England, Scotland, Wales, Northern Ireland, Großbritannien",
    "IE": "Republic of Ireland",
    "KR": "Republic of Korea",
    "MM": "Burma",
    "MO": "Macau",
    "NL": "Holland",
    "PS": "Palestine",
    "RU": "Russia, Россия, Russland, Russie, Rusia",
    "SZ": "Swaziland",
    "TL": "East Timor",
    "TR": "Turkey",
    "US": "US, USA",
    "VA": "Vatican, Vatican City, Holy See",
}
_SHARED = {"congo": {"CD", "CG"}, "korea": {"KP", "KR"}, "virgin islands": {"VG", "VI"}}
_LANGUAGES = "ar cs da de el es fi fr hu it ja ko nb_NO nl pl pt pt_BR ro ru sv tr uk zh_CN zh_TW"


def country_code(text: str, language: str | None = None) -> str:
    """Raises ValueError unless the text is exactly one country's code or name."""
    text = text.strip()
    # "No" and "Can" are words, where "NO" and "can" may be codes.
    if (text.isupper() or text.islower()) and (code := _codes().get(text.upper())):
        return code
    name = _folded(text)
    found = _SHARED.get(name) or _names(None).get(name)
    if not found and language:
        found = _names(language.replace("-", "_")).get(name)
    if not found:
        found = {code for each in _LANGUAGES.split() for code in _names(each).get(name, ())}
    if len(found) > 1:
        raise ValueError(f"this name may mean {' or '.join(sorted(found))}")
    if not found:
        raise ValueError("not the code or name of a country")
    return min(found)


@cache
def _codes() -> dict[str, str]:
    import pycountry

    return {code: c.alpha_2 for c in pycountry.countries for code in (c.alpha_2, c.alpha_3)}


@cache
def _names(language: str | None) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {}
    for name, code in _spellings(language):
        names.setdefault(_folded(name), set()).add(code)
    return names


def _spellings(language: str | None) -> Iterator[tuple[str, str]]:
    import pycountry

    languages = [language] if language else []
    catalogue = gettext.translation("iso3166-1", pycountry.LOCALES_DIR, languages, fallback=True)
    for country in pycountry.countries:
        known = dict(country)
        for kind in known.keys() & {"name", "official_name", "common_name"}:
            yield catalogue.gettext(known[kind]), country.alpha_2
    if language is None:
        yield from ((name, code) for code, names in _COMMON.items() for name in names.split(", "))


def _folded(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.casefold().replace("&", " and ").replace(".", ""))
    words = re.sub(r"[\s,'’()-]+", " ", re.sub("[\u0300-\u036f]", "", letters)).strip()
    return re.sub(r"^st ", "saint ", words.removeprefix("the "))
