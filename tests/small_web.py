"""A made-up web of honest sites and link farms, for a loopback server to serve as a proxy."""

import random
from collections import Counter
from itertools import count

from crawler.demo.server import Reply
from tests.sites import error, page, prose


class SmallWeb:
    """Honest sites are `site-N.test`. Each page of a farm links to hosts that it makes up."""

    def __init__(self, sites=60, pages=40, farms=3, seed=1):
        self.sites = [f"site-{number}.test" for number in range(sites)]
        self.farms = [f"farm-{number}.test" for number in range(farms)]
        self.texts = {}
        """By URL, what has taken the place of a page's first text. None is a 404."""
        self._adverts = count()
        self.links = {}
        chance = random.Random(seed)
        for site in self.sites:
            paths = ["/", *(f"/story-{number}" for number in range(1, pages))]
            for number, path in enumerate(paths):
                own = ["/", *paths[3 * number + 1 : 3 * number + 4], chance.choice(paths)]
                links = [f"http://{site}{other}" for other in own]
                if not number or chance.random() < 0.3:
                    links += [f"http://{other}/" for other in chance.sample(self.sites, 2)]
                if self.farms and chance.random() < 0.15:
                    links.append(f"http://www.{chance.choice(self.farms)}/")
                self.links[f"http://{site}{path}"] = links

    def is_farm(self, host):
        return host.endswith(tuple(self.farms))

    def __call__(self, hit):
        url = f"http://{hit.host}{hit.path}"
        if self.is_farm(hit.host) and hit.path != "/robots.txt":
            chance = random.Random(url)
            names = (f"{chance.getrandbits(32):x}.{chance.choice(self.farms)}" for _ in range(40))
            return Reply(page(url, links=[f"http://{name}/" for name in names]))
        if url not in self.links or (text := self.texts.get(url, prose(url, 12))) is None:
            return error(404)
        advert = f'<aside class="advert">Offer number {next(self._adverts)}</aside>'
        html = page(url, links=self.links[url], text=text)
        return Reply(html.replace("<footer", f"{advert}<footer"))


def fetches(hits):
    """How often each page was asked for."""
    return Counter(f"http://{hit.host}{hit.path}" for hit in hits if hit.path != "/robots.txt")
