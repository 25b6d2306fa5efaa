"""Sends an alert by SMTP, as Scrapy's MAIL_* settings say."""

from __future__ import annotations

import socket
from contextlib import closing, suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import TYPE_CHECKING, Self

from scrapy.settings import BaseSettings

from crawler.alerts.alert import Alert, Undelivered
from crawler.terminal import count

if TYPE_CHECKING:
    from email.message import EmailMessage
    from smtplib import SMTP


@dataclass(frozen=True)
class Mailer:
    to: tuple[str, ...]
    sender: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    starttls: bool
    ssl: bool

    @classmethod
    def of(cls, to: tuple[str, ...], settings: BaseSettings) -> Self:
        return cls(
            to,
            sender=str(settings["MAIL_FROM"]),
            host=str(settings["MAIL_HOST"]),
            port=int(settings.getfloat("MAIL_PORT")),
            user=str(settings["MAIL_USER"] or ""),
            password=str(settings["MAIL_PASS"] or ""),
            starttls=settings.getbool("MAIL_TLS"),
            ssl=settings.getbool("MAIL_SSL"),
        )

    def send(self, alert: Alert, timeout: float) -> None:
        import smtplib

        message = self._message(alert)
        try:
            with closing(self._connect(timeout)) as server:
                self._log_in(server)
                refused = server.send_message(message, to_addrs=self.to)
                with suppress(OSError):
                    server.quit()
        except smtplib.SMTPResponseException as error:
            # The server's own words may repeat what it was sent.
            login = isinstance(error, smtplib.SMTPAuthenticationError)
            hint = ": check MAIL_USER and MAIL_PASS" if login else ""
            raise Undelivered(f"SMTP {error.smtp_code}{hint}") from None
        except smtplib.SMTPRecipientsRefused as error:
            refused = error.recipients
        if refused:
            raise Undelivered(f"{count(len(refused), 'recipient')} refused")

    def _connect(self, timeout: float) -> SMTP:
        import smtplib
        import ssl

        # Left to itself, smtplib looks our name up in the DNS, and verifies no certificate.
        name = socket.gethostname()
        if self.ssl:
            context = ssl.create_default_context()
            return smtplib.SMTP_SSL(self.host, self.port, name, timeout=timeout, context=context)
        return smtplib.SMTP(self.host, self.port, name, timeout=timeout)

    def _log_in(self, server: SMTP) -> None:
        import ssl

        server.ehlo_or_helo_if_needed()
        assert server.sock is not None
        exposed = self.user and not ip_address(server.sock.getpeername()[0]).is_loopback
        if not self.ssl and (self.starttls or exposed):
            if not server.has_extn("starttls"):
                raise Undelivered("the server does not offer STARTTLS")
            server.starttls(context=ssl.create_default_context())
        if self.user:
            server.login(self.user, self.password)

    def _message(self, alert: Alert) -> EmailMessage:
        from email.message import EmailMessage
        from email.utils import formatdate, make_msgid

        message = EmailMessage()
        message["Subject"] = alert.subject
        message["From"] = self.sender
        message["To"] = ", ".join(self.to)
        message["Date"] = formatdate(usegmt=True)
        message["Message-ID"] = make_msgid(domain=socket.gethostname())
        # RFC 3834: no out-of-office replies.
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(alert.body, cte="quoted-printable")
        return message
