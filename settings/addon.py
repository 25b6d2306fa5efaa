"""Installs Mannerly as an add-on, so that a spider's own pipelines and middlewares add to ours."""

from scrapy.settings import BaseSettings

from crawler.conf.scrapy_components import adopt_choices
from crawler.monitoring.logs import guard_logs
from crawler.proxies.zyte import take_out_of_chain
from crawler.settings import components, defaults


class Mannerly:
    """The Scrapy add-on: `ADDONS = {"crawler.Mannerly": 0}`.

    It gives a project our defaults at add-on priority, so the project's own settings win, and puts
    our components into Scrapy's `*_BASE` settings.
    """

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        settings.setmodule(defaults, priority="addon")
        for name, value in vars(components).items():
            if not name.isupper() or name.startswith("_"):
                continue
            if isinstance(value, dict):
                # Scrapy merges a project's components into these, where it would replace others.
                kept = {**settings[f"{name}_BASE"], **value}
                settings.set(
                    f"{name}_BASE", {k: v for k, v in kept.items() if v is not None}, "addon"
                )
            else:
                settings.set(name, value, "addon")
        guard_logs(settings)

    def update_settings(self, settings: BaseSettings) -> None:
        # Scrapy does not call that for an add-on in a spider's `custom_settings`.
        if "REPLACED_COMPONENTS" not in settings:
            self.update_pre_crawler_settings(settings)
        take_out_of_chain(settings)
        adopt_choices(settings)
        for switch, console in components.consoles.items():
            if settings.getbool(switch):
                settings["EXTENSIONS_BASE"][console] = 0
