"""Notices a challenge that is reached by a redirect, so that it is charged to the page asked for.

Otherwise a site that sends a thousand pages to one challenge would seem to have one bad page.
"""

from collections import OrderedDict
from collections.abc import Iterable
from urllib.parse import unquote

from crawler.rules.challenges.site_memory import digest
from crawler.urls.normalization import normalise

_REMEMBERED = 5000
# One redirect to a challenge may be a moved page that was challenged by chance.
_SEVERAL = 2
_WORTH_A_LOOK = 3


def place_of(url: str) -> str:
    """The target of a challenge redirect is one path, whatever the query that tells it where the
    visitor was going.
    """
    return normalise(url).partition("://")[2].partition("?")[0]


def place_mark(place: str) -> str:
    """Stored with each page that redirects there."""
    return digest(place, 8)


class ChallengeRedirects:
    def __init__(self, challenging: Iterable[str] = ()) -> None:
        self._arrivals: OrderedDict[str, int] = OrderedDict.fromkeys(challenging, _SEVERAL)
        self._challenging = set(self._arrivals)

    @property
    def known(self) -> list[str]:
        return sorted(filter(self.leads_to_challenge, self._challenging))

    def leads_to_challenge(self, place: str) -> bool:
        return place in self._challenging and self._arrivals[place] >= _SEVERAL

    def was_led_to(self, place: str) -> bool:
        return place in self._arrivals

    def is_worth_a_look(self, place: str) -> bool:
        """For a place that would not otherwise be fetched: true once, when many lead there."""
        return self._arrivals.get(place) == _WORTH_A_LOOK

    def redirected(self, url: str, target: str) -> str | None:
        """The target's place, unless that is the URL's own."""
        if (place := place_of(target)) == place_of(url):
            return None
        path = "/" + place_of(url).partition("/")[2]
        way_back = len(path) > 1 and unquote(path) in unquote(target.partition("?")[2])
        self._arrivals[place] = max(self._arrivals.pop(place, 0) + 1, _SEVERAL if way_back else 0)
        if len(self._arrivals) > _REMEMBERED:
            self._challenging.discard(self._arrivals.popitem(last=False)[0])
        return place

    def answered(self, place: str, *, challenged: bool) -> None:
        if challenged and place in self._arrivals:
            self._challenging.add(place)
        else:
            self._challenging.discard(place)
