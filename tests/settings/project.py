"""The settings as a command would have them."""

from unittest.mock import patch

from scrapy.settings import Settings

from crawler.settings.addon import Mannerly


def project_settings(priority="cmdline", **values):
    settings = Settings()
    settings.setmodule("crawler.settings.project", "project")
    settings.setdict(values, priority)
    # Guarding the logs would change them for the whole test process.
    with patch("crawler.settings.addon.guard_logs"):
        Mannerly.update_pre_crawler_settings(settings)
    return settings
