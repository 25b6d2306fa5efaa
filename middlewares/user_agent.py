"""Says who is asking."""

import logging
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler

from crawler.conf.config import Replay, config_of

logger = logging.getLogger(__name__)


class IdentityMiddleware:
    """Sets the User-Agent: USER_AGENT, or else one made of BOT_NAME and CONTACT_URL."""

    def __init__(self, user_agent: str) -> None:
        self._user_agent = user_agent

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        config = config_of(crawler)
        if (
            config.contact_url is None
            and config.replay is not Replay.ONLY
            and not config.run_extra_worker
        ):
            logger.warning(
                "CONTACT_URL is not set, so site owners cannot reach you. "
                "Add -s CONTACT_URL=https://your.site/crawler"
            )
        return cls(config.identity)

    def process_request(self, request: Request) -> None:
        request.headers.setdefault("User-Agent", self._user_agent)
