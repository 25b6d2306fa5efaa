"""Real tinyproxies, sites that speak TLS, and a stand-in for Zyte that follows its documents."""

import base64
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import suppress
from dataclasses import replace
from email.message import Message
from io import BufferedReader

import trustme

from crawler.demo.arrivals import Arrivals
from crawler.demo.server import Reply, Server, _head, _read_request
from tests.harness import wait_until
from tests.sites import Pages

TINYPROXY = shutil.which("tinyproxy")
AUTHORITY = trustme.CA()


class Tinyproxy:
    """Within a `with` block, which can be entered again. `rules` are lines of its configuration."""

    def __init__(self, folder, *rules):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._config, self._log = folder / f"{self.port}.conf", folder / f"{self.port}.log"
        usual = ["Listen 127.0.0.1", "LogLevel Info", f'ViaProxyName "{self.port}"']
        self._config.write_text("\n".join([f"Port {self.port}", *usual, *rules, ""]))

    @property
    def requests(self):
        """The method and target of each, since it was last started."""
        return re.findall(r"Request \(file descriptor \d+\): (\S+) (\S+)", self._log.read_text())

    def __enter__(self):
        with self._log.open("wb") as log:
            command = [TINYPROXY, "-d", "-c", self._config]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        said = self._log.read_text
        wait_until(lambda: "Accepting connections" in said() or self._process.poll() is not None)
        assert self._process.poll() is None, said()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()


def trusting(folder):
    """The environment of a crawl that trusts these servers."""
    AUTHORITY.cert_pem.write_to_path(folder / "authority.pem")
    return {"SSL_CERT_FILE": str(folder / "authority.pem")}


def _secured(connection, name):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    AUTHORITY.issue_cert(name).configure_cert(context)
    return context.wrap_socket(connection, server_side=True)


class SecureServer(Server):
    @property
    def url(self):
        return f"https://{self.address}:{self.port}"

    def _converse(self, connection):
        with suppress(OSError):
            super()._converse(_secured(connection, self.address))


class Zyte(Server):
    """Ends TLS itself, as Zyte does. `seen` is what reached the site, which is `pages`.

    `errors` has, for a path, the errors to give before the site is asked.
    """

    def __init__(self, pages, key, *, api=False):
        super().__init__(self._answer)
        self.errors, self.seen = {}, []
        self._site, self._api = Pages(pages), api
        self._login = f"Basic {base64.b64encode(f'{key}:'.encode()).decode()}"

    def error(self, status, name, headers=None):
        header = "Zyte-Error-Type" if self._api else "X-Crawlera-Error"
        return self._marked(Reply(name, status, {header: name} | (headers or {})))

    def _converse(self, connection):
        with suppress(OSError):
            # The first request of a connection has the key, be it a CONNECT or not.
            first = connection.recv(65536, socket.MSG_PEEK)
            if f"Proxy-Authorization: {self._login}\r\n".encode() not in first:
                connection.recv(65536)
                with connection:
                    connection.sendall(_head(self.error(407, "bad_proxy_auth"), 0))
                return
            if first.startswith(b"CONNECT "):
                with BufferedReader(Arrivals(connection)) as stream:
                    host = _read_request(stream).host
                connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                connection = _secured(connection, host)
            super()._converse(connection)

    def _marked(self, reply):
        mark = {"Zyte-Request-ID": "1"} if self._api else {"X-Crawlera-Version": "1.60.1"}
        return replace(reply, headers={**reply.headers, **mark})

    def _answer(self, hit):
        if waiting := self.errors.get(hit.path):
            return waiting.pop(0)
        if self._api:
            honest = "User-Agent" in hit.headers.get("Zyte-Override-Headers", "").split(",")
        else:
            honest = hit.headers["X-Crawlera-Profile"] == "pass"
        headers = Message()
        headers["User-Agent"] = hit.headers["User-Agent"] if honest else "Mozilla/5.0"
        self.seen.append(asked := replace(hit, headers=headers))
        reply = self._site(asked)
        follows = self._api and hit.headers["Zyte-Disable-Follow-Redirect"] != "true"
        if follows and "Location" in reply.headers:
            return self._answer(replace(hit, path=reply.headers["Location"]))
        return self._marked(reply)
