"""Within 1,000 pages the policy finds the honest sites of many webs, and starves their farms."""

import random
from dataclasses import dataclass, field

import pytest

from crawler.base.outcomes import Outcome
from crawler.conf.policy_settings import PolicyRules
from crawler.urls.normalization import host_of
from crawler.urls.public_suffixes import source_of
from tests.policy.driver import Crawl, page

pytestmark = pytest.mark.slow

SITES = 60


@dataclass
class Web:
    shape: str = "random"
    pages: int = 40
    inside: int = 5
    outside: float = 0.5
    """Links to other sites, a page."""
    spam: float = 0.1
    """The share of honest pages that link to a farm."""
    fresh_spam: bool = False
    farm: str = "hosts"
    new_hosts: int = 10
    own_links: int = 0
    camouflage: int = 0
    allied: bool = False
    ring: bool = False
    numbered: bool = False
    copies: bool = False
    blogs: int = 0
    blogroll: int = 2
    seed: int = 0
    seen: set = field(default_factory=set)

    def __call__(self, url):
        chance = random.Random(f"{self.seed} {url}")
        host, path = host_of(url), url.split("/", 3)[3]
        if "farm" in host:
            farm = int(host.partition("farm")[2][0])
            copy = self.copies and farm in self.seen
            self.seen.add(farm)
            outcome = Outcome.DUPLICATE if copy else Outcome.OK
            return page(url, self.farm_links(chance, host, farm), outcome=outcome)
        if "blogs" in host:
            return page(url, self.blog_links(chance, host))
        return page(url, self.site_links(chance, int(host[4:-5]), int(path or 0)))

    def farm_url(self, chance, farm):
        name = f"x{chance.getrandbits(40):x}"
        return f"http://{name}{'.' if self.farm == 'hosts' else '-'}farm{farm}.test/"

    def farm_links(self, chance, host, farm):
        if self.numbered:
            at = int(host[1:].partition(".")[0]) if host[0] == "n" else 0
            return [f"http://n{at + n}.farm{farm}.test/" for n in range(1, self.new_hosts + 1)]
        farms = [chance.randrange(3) if self.allied else farm for _ in range(self.new_hosts)]
        farms = [(farm + 1) % 3] * self.new_hosts if self.ring else farms
        return [
            *(self.farm_url(chance, each) for each in farms),
            *(f"http://{host}/{chance.getrandbits(30)}" for _ in range(self.own_links)),
            *(f"http://site{chance.randrange(5)}.test/" for _ in range(self.camouflage)),
        ]

    def blog_links(self, chance, host):
        if host == "blogs.test":
            return [f"http://b{n}.blogs.test/" for n in range(min(self.blogs, 100))]
        blogroll = random.Random(host).sample(range(self.blogs), self.blogroll)
        return [
            "http://blogs.test/",
            *(f"http://{host}/{n or ''}" for n in range(5)),
            *(f"http://b{n}.blogs.test/" for n in blogroll),
            *([f"http://site{chance.randrange(SITES)}.test/"] if chance.random() < 0.5 else []),
        ]

    def site_links(self, chance, site, number):
        inside = [0, (number + 1) % self.pages, *chance.choices(range(self.pages), k=self.inside)]
        others = {
            "random": chance.choices(range(SITES), k=int(self.outside + chance.random())),
            "chain": [site + 1] if number == 0 else [],
            "deep chain": [site + 1, site + 2] if number == 1 else [],
            "tree": [4 * site + n for n in range(1, 5)] if number == 0 else [],
            "directory": range(SITES) if site == number == 0 else [],
        }[self.shape]
        links = [f"http://site{site}.test/{n or ''}" for n in inside]
        links += [f"http://site{n}.test/" for n in others if n < SITES]
        if self.shape == "random" and number == 0:
            links.append(f"http://site{(site + 1) % SITES}.test/")
        if site == number == 0:
            links += [f"http://farm{farm}.test/" for farm in range(3)]
        if chance.random() < self.spam:
            farm = chance.randrange(3)
            links.append(
                self.farm_url(chance, farm) if self.fresh_spam else f"http://farm{farm}.test/"
            )
        if self.blogs and chance.random() < 0.1:
            links += [f"http://b{chance.randrange(self.blogs)}.blogs.test/", "http://blogs.test/"]
        return links


WEBS = {
    "plain": {},
    "small sites that run out": {"pages": 6},
    "huge sites": {"pages": 5000, "inside": 30},
    "dense links between sites": {"inside": 1, "outside": 6, "pages": 10},
    "a chain of sites": {"shape": "chain"},
    "a chain through inner pages": {"shape": "deep chain"},
    "a tree of sites": {"shape": "tree", "inside": 2},
    "a directory": {"shape": "directory", "pages": 10},
    "spam on every page": {"spam": 1, "fresh_spam": True, "pages": 10},
    "farms of few links": {"new_hosts": 2, "pages": 10},
    "farms of many links": {"new_hosts": 200, "pages": 10},
    "farms with pages of their own": {"new_hosts": 3, "own_links": 20, "pages": 10},
    "farms that cite honest sites": {"own_links": 5, "camouflage": 3, "pages": 10},
    "allied farms": {"allied": True, "own_links": 5, "pages": 10},
    "a ring of farms": {"ring": True, "pages": 10},
    "farms that count up": {"numbered": True, "pages": 10},
    "farms of copies": {"copies": True, "new_hosts": 5, "own_links": 5, "pages": 10},
    "endless domains": {"farm": "domains", "pages": 10},
    "endless domains, many a page": {"farm": "domains", "new_hosts": 50, "pages": 10},
    "endless domains with pages": {"farm": "domains", "own_links": 5, "camouflage": 1, "pages": 12},
    "a blog platform": {"blogs": 300},
}


def farm_share(fetched):
    return sum("farm" in url for url in fetched) / len(fetched)


@pytest.mark.parametrize("name", WEBS)
def test_nine_in_ten_sites_are_found_and_farms_get_under_a_twentieth(db, name):
    fetched = Crawl(db, ["http://site0.test/"]).run(Web(**WEBS[name]))
    sites = {source_of(host_of(url)) for url in fetched if "//site" in url}
    assert len(sites) >= 0.9 * SITES
    assert farm_share(fetched) < 0.05
    assert len(set(fetched)) == len(fetched)


def test_without_the_trash_score_the_farms_take_over(db):
    crawl = Crawl(db, ["http://site0.test/"], PolicyRules(strengths={"trash": 0}))
    assert farm_share(crawl.run(Web(pages=6))) > 0.5


@pytest.mark.parametrize("blogroll", [0, 2, 4])
def test_a_blog_platform_is_not_taken_for_a_farm(db, blogroll):
    crawl = Crawl(db, ["http://site0.test/"])
    fetched = crawl.run(Web(pages=6, blogs=300, blogroll=blogroll))
    assert len({host_of(url) for url in fetched if "blogs" in url}) > 90
    assert crawl.explain("http://blogs.test/").source.trash < 0.2
    assert crawl.explain("http://farm0.test/").source.trash > 0.75
