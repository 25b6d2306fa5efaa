"""Serves a folder with a private nginx on a loopback port, for tests and benchmarks."""

import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.harness import wait_until

PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")
POSTGRESQL_DOCS = Path("/usr/share/doc/postgresql-doc-15/html")
PROGRAM = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")

# One process, so that it keeps our user's rights, and every path under its own prefix.
_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections {connections}; }}
http {{
    types {{
        text/html html; text/css css; text/plain txt py; text/javascript js;
        image/png png; image/svg+xml svg; application/xml xml;
    }}
    default_type application/octet-stream;
    log_format brief '$status $body_bytes_sent $request_uri';
    access_log access.log brief;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{ {listen} root "{root}"; }}
}}
"""


@dataclass(frozen=True)
class Served:
    status: int
    sent: int
    path: str


@dataclass(frozen=True)
class Nginx:
    url: str
    root: Path
    prefix: Path

    @property
    def log(self):
        lines = (self.prefix / "access.log").read_text().splitlines()
        fields = (line.split(" ", 2) for line in lines)
        return [Served(int(status), int(sent), path) for status, sent, path in fields]


@contextmanager
def nginx(root, address="127.0.0.1", *others):
    with socket.create_server((address, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder)
        listen = "\n".join(f"listen {each}:{port};" for each in (address, *others))
        config = _CONFIG.format(listen=listen, root=root, connections=512 + 4 * len(others))
        (prefix / "nginx.conf").write_text(config)
        command = [PROGRAM, "-p", prefix, "-c", "nginx.conf", "-e", "error.log"]
        with subprocess.Popen(command) as process:
            try:
                # nginx writes its pid only once it is listening.
                wait_until(
                    lambda: (prefix / "nginx.pid").exists() or process.poll() is not None, 10
                )
                if process.poll() is not None:
                    raise RuntimeError(f"nginx stopped: {(prefix / 'error.log').read_text()}")
                yield Nginx(f"http://{address}:{port}", root, prefix)
            finally:
                process.terminate()


@pytest.fixture(scope="module")
def python_docs():
    if not (PROGRAM and PYTHON_DOCS.is_dir()):
        pytest.skip("needs the Debian packages nginx and python3.11-doc")
    with nginx(PYTHON_DOCS) as server:
        yield server
