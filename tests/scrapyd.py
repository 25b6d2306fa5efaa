"""Starts a real scrapyd that has only our dependencies installed, and deploys to it.

python = bare_python(tmp_path / "env")
with scrapyd(tmp_path / "node", python) as node:
    node.deploy()
    job = node.schedule("site", url=server.url, DOWNLOAD_DELAY=0).wait()
    assert job.verdict.startswith("passed")
"""

import json
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import tomllib
import venv
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.harness import BIN, FAST, TIMEOUT, _environment, wait_until

ROOT = Path(__file__).parents[1]
PROJECT = "mannerly"
_DIRECT = build_opener(ProxyHandler({}))


def bare_python(folder, extras=()):
    """A new environment with links to the dependencies, the `scrapyd` extra and these extras."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    optional = project["optional-dependencies"]
    wanted = project["dependencies"] + [r for e in ("scrapyd", *extras) for r in optional[e]]
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for installed in _with_dependencies(wanted):
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            with suppress(FileExistsError):
                (packages / top).symlink_to(installed.locate_file(top))
    return folder / "bin" / "python"


def _with_dependencies(requirements):
    waiting, seen = [(text, "") for text in requirements], set()
    while waiting:
        text, within = waiting.pop()
        requirement = Requirement(text)
        if requirement.marker and not requirement.marker.evaluate({"extra": within}):
            continue
        for extra in ("", *requirement.extras):
            if (key := (canonicalize_name(requirement.name), extra)) not in seen:
                seen.add(key)
                yield (installed := distribution(requirement.name))
                waiting += [(needed, extra) for needed in installed.requires or ()]


@dataclass(frozen=True)
class Scrapyd:
    url: str
    folder: Path
    """Its working folder."""
    pid: int
    """Also the process group, which holds its jobs."""

    def get(self, service, **parameters):
        return self._call(f"{service}.json?{urlencode(parameters)}", None)

    def post(self, service, **parameters):
        return self._call(f"{service}.json", urlencode(parameters, doseq=True).encode())

    def deploy(self, folder=ROOT, project=PROJECT, version="1", check=True):
        """Runs scrapyd-deploy in this project, or in a folder that `mannerly pack` has prepared."""
        (client := self.folder / "client").mkdir(exist_ok=True)
        (client / "scrapy.cfg").write_text(f"[deploy:node]\nurl = {self.url}/\n")
        done = subprocess.run(
            [BIN / "scrapyd-deploy", "node", "-p", project, "-v", version]
            + ([] if check else ["--debug"]),
            cwd=folder,
            env=_environment() | {"XDG_CONFIG_HOME": str(client), "TMPDIR": str(client)},
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            start_new_session=True,
            check=False,
        )
        assert not check or '"status": "ok"' in done.stdout, done.stdout + done.stderr
        return done

    def schedule(self, spider, project=PROJECT, **keywords):
        """UPPERCASE keywords are settings, on top of the fast ones. None leaves one unset."""
        settings = FAST | {name: value for name, value in keywords.items() if name.isupper()}
        arguments = {name: value for name, value in keywords.items() if name not in settings}
        pairs = [f"{name}={value}" for name, value in settings.items() if value is not None]
        answer = self.post("schedule", project=project, spider=spider, setting=pairs, **arguments)
        return Job(self, project, spider, answer["jobid"])

    def _call(self, path, form):
        with _DIRECT.open(f"{self.url}/{path}", form, TIMEOUT) as response:
            answer = json.load(response)
        assert answer["status"] == "ok", answer["message"]
        return answer


@dataclass(frozen=True)
class Job:
    node: Scrapyd
    project: str
    spider: str
    id: str

    @property
    def state(self):
        return self.node.get("status", job=self.id)["currstate"]

    @property
    def pid(self):
        running = self.node.get("listjobs")["running"]
        return next((job["pid"] for job in running if job["id"] == self.id), None)

    @property
    def log(self):
        path = self.node.folder / "logs" / self.project / self.spider / f"{self.id}.log"
        return path.read_text("utf-8") if path.exists() else ""

    @property
    def verdict(self):
        """The log's last line, less its first word."""
        word, _, rest = self.log.rstrip().rpartition("\n")[2].partition(" ")
        assert word == "Verdict:", self.log
        return rest

    def cancel(self):
        self.node.post("cancel", project=self.project, job=self.id)
        return self

    def wait(self, timeout=TIMEOUT):
        try:
            wait_until(lambda: time.sleep(0.1) or self.state == "finished", timeout)
        finally:
            # pytest shows these beside a failure.
            print(self.log[-4000:], (self.node.folder / "scrapyd.log").read_text()[-3000:])
        return self


@contextmanager
def scrapyd(folder, python=sys.executable, env=None, **options):
    """`options` go into scrapyd.conf, and `env` reaches every job."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    usual = {"bind_address": "127.0.0.1", "http_port": port, "poll_interval": 0.1}
    options = usual | {"max_proc": 4, "jobs_to_keep": 100} | options
    lines = ["[scrapyd]", *(f"{name} = {value}" for name, value in options.items())]
    (folder / "scrapyd.conf").write_text("\n".join(lines))
    with (folder / "scrapyd.log").open("wb") as log:
        process = subprocess.Popen(
            [python, "-m", "scrapyd", "--pidfile="],
            cwd=folder,
            env=_environment() | {"TMPDIR": str(folder / "tmp")} | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        said = (folder / "scrapyd.log").read_text
        wait_until(lambda: "started: max_proc" in said() or process.poll() is not None)
        assert process.poll() is None, said()
        yield Scrapyd(f"http://127.0.0.1:{options['http_port']}", folder, process.pid)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
