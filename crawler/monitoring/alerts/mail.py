"""Sends an alert by SMTP, as Scrapy's MAIL_* settings say."""

from __future__ import annotations

import base64
import re
import socket
from contextlib import closing, suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import TYPE_CHECKING, Self

from ada_url import idna_to_ascii
from scrapy.settings import BaseSettings

from crawler.base.terminal import count
from crawler.monitoring.alerts.alert import Alert, Undelivered

if TYPE_CHECKING:
    from email.message import EmailMessage
    from smtplib import SMTP

_QUIT_TIMEOUT = 1.0
_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_FULL_NAME = re.compile(rf"(?!localhost\.)(?:{_LABEL}\.)+(?!\d+$|local(?:domain|host)?$){_LABEL}")


@dataclass(frozen=True)
class Mailer:
    """Sends alerts to ALERT_EMAIL_TO. `send` blocks, and raises Undelivered or OSError."""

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

        try:
            with closing(self._connect(timeout)) as server:
                try:
                    refused = self._converse(server, alert)
                finally:
                    # RFC 5321 section 4.1.1.10: also after an error.
                    with suppress(OSError):
                        if server.sock is not None:
                            server.sock.settimeout(_QUIT_TIMEOUT)
                        server.quit()
        except smtplib.SMTPResponseException as error:
            # The server's own words may repeat what it was sent.
            login = isinstance(error, smtplib.SMTPAuthenticationError)
            hint = ": check MAIL_USER and MAIL_PASS" if login else ""
            raise Undelivered(f"SMTP {error.smtp_code}{hint}") from None
        except smtplib.SMTPRecipientsRefused as error:
            refused = error.recipients
        except smtplib.SMTPNotSupportedError:
            raise Undelivered("the server takes only ASCII before an address's @") from None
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

    def _converse(self, server: SMTP, alert: Alert) -> dict[str, tuple[int, bytes]]:
        """Returns the recipients that were refused."""
        assert server.sock is not None
        server.local_hostname = client_name(socket.gethostname(), server.sock.getsockname()[0])
        self._log_in(server)
        # The envelope takes its addresses from From and To.
        return server.send_message(self._message(alert, server.local_hostname))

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
            self._authenticate(server)

    def _authenticate(self, server: SMTP) -> None:
        import smtplib

        server.ehlo_or_helo_if_needed()
        if not server.has_extn("auth"):
            raise Undelivered("the server offers no login: check MAIL_TLS, or unset MAIL_USER")
        if (self.user + self.password).isascii():
            server.login(self.user, self.password)
            return
        # RFC 4616 has a login in UTF-8, and smtplib sends only ASCII.
        login = base64.b64encode(f"\0{self.user}\0{self.password}".encode()).decode()
        code, reply = server.docmd("AUTH", f"PLAIN {login}")
        if code != 235:
            raise smtplib.SMTPAuthenticationError(code, reply)

    def _message(self, alert: Alert, client: str) -> EmailMessage:
        from email.message import EmailMessage
        from email.utils import formatdate, make_msgid

        message = EmailMessage()
        message["Subject"] = alert.subject
        message["From"] = _mailbox(self.sender)
        message["To"] = ", ".join(map(_mailbox, self.to))
        message["Date"] = formatdate(usegmt=True)
        message["Message-ID"] = make_msgid(domain=client)
        # RFC 3834: no out-of-office replies.
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(alert.body, cte="quoted-printable")
        return message


def client_name(host_name: str, address: str) -> str:
    """What EHLO calls this machine: its full name, or else its address (RFC 5321 section 4.1.4).

    The DNS is not asked, since that can take longer than an alert has.
    """
    if _FULL_NAME.fullmatch(name := host_name.lower().removesuffix(".")):
        return name
    return f"[IPv6:{address.partition('%')[0]}]" if ":" in address else f"[{address}]"


def _mailbox(text: str) -> str:
    """The address with its domain in ASCII, which needs no SMTPUTF8 of the server."""
    mailbox, at, domain = text.strip().rpartition("@")
    if domain.isascii():
        return text
    end = ">" if domain.endswith(">") else ""
    return f"{mailbox}{at}{idna_to_ascii(domain.removesuffix(end)).decode()}{end}"
