"""Delivers alerts in the background, so that no receiver can stall or change a run."""

import logging
import os
import socket
import ssl
import threading
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Self

from scrapy.settings import BaseSettings

from crawler.conf.config import Config
from crawler.monitoring.alerts.alert import Alert, Undelivered
from crawler.monitoring.alerts.mail import Mailer
from crawler.monitoring.alerts.webhook import post

logger = logging.getLogger(__name__)

Channel = Callable[[Alert, float], None]

# For a whole delivery: a receiver that drips would never meet a socket's timeout.
_TIMEOUT = 8.0
_TOO_SLOW = "no answer in time"


class _Delivery(threading.Thread):
    """Sends one alert by one channel. It is a daemon, so that the process can end without it."""

    def __init__(self, name: str, channel: Channel, alert: Alert, timeout: float) -> None:
        super().__init__(name=name, daemon=True)
        self._deliver = partial(channel, alert, timeout)
        self.deadline = time.monotonic() + timeout
        self.failure: str | None = _TOO_SLOW

    def run(self) -> None:
        try:
            self._deliver()
        except Exception as error:
            self.failure = _reason(error)
        else:
            self.failure = None


class Outbox:
    """Sends each alert by the webhook and by e-mail, each in a thread with a deadline."""

    def __init__(self, channels: Mapping[str, Channel], timeout: float = _TIMEOUT) -> None:
        self._channels, self._timeout = channels, timeout
        self._under_way: list[_Delivery] = []

    @classmethod
    def of(cls, config: Config, settings: BaseSettings) -> Self:
        return cls._to(config.alert_webhook_url, config.alert_email_to, settings)

    @classmethod
    def despite_mistakes(cls, settings: BaseSettings) -> Self:
        """Makes an outbox from settings that may not have passed their check."""
        webhook = str(settings["ALERT_WEBHOOK_URL"] or "")
        try:
            addresses = (str(each).strip() for each in settings.getlist("ALERT_EMAIL_TO"))
            return cls._to(webhook, tuple(filter(None, addresses)), settings)
        except (TypeError, ValueError):
            return cls._to(webhook, (), settings)

    @classmethod
    def _to(cls, webhook: str | None, addresses: tuple[str, ...], settings: BaseSettings) -> Self:
        channels: dict[str, Channel] = {}
        if webhook:
            channels["webhook"] = partial(post, webhook)
        if addresses:
            channels["e-mail"] = Mailer.of(addresses, settings).send
        return cls(channels)

    @property
    def channels(self) -> list[str]:
        return list(self._channels)

    def send(self, alert: Alert) -> None:
        self._start(alert, self._channels)

    def deliver(self, alert: Alert, channels: Collection[str]) -> list[str]:
        """Waits for those of the channels that are set up, and returns those that have it."""
        deliveries = self._start(alert, channels)
        while not self.settle():
            time.sleep(0.02)
        return [delivery.name for delivery in deliveries if delivery.failure is None]

    def _start(self, alert: Alert, channels: Collection[str]) -> list[_Delivery]:
        named = ((name, channel) for name, channel in self._channels.items() if name in channels)
        deliveries = [_Delivery(*each, alert, self._timeout) for each in named]
        for delivery in deliveries:
            try:
                delivery.start()
            except RuntimeError:
                delivery.failure = "no thread could be started"
        self._under_way += deliveries
        return deliveries

    def settle(self) -> bool:
        """Logs the deliveries that have failed or run out of time. Says whether all are over."""
        for delivery in list(self._under_way):
            if not delivery.is_alive() or time.monotonic() >= delivery.deadline:
                self._under_way.remove(delivery)
                if failure := delivery.failure:
                    logger.warning("The alert by %s failed: %s.", delivery.name, failure)
        return not self._under_way


def _reason(error: BaseException) -> str:
    """Words an error. A library's own message is never used, as it may quote a URL or password."""
    if isinstance(error, Undelivered):
        return str(error)
    if isinstance(error, TimeoutError):
        return _TOO_SLOW
    if isinstance(error, ssl.SSLCertVerificationError):
        return "its certificate is not trusted"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, socket.gaierror):
        return "its host name was not found"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    # urllib and smtplib each wrap the socket's error in one of their own.
    cause = error.__context__
    return _reason(cause) if isinstance(cause, OSError) else type(error).__name__
