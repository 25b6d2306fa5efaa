"""Starts, watches and cancels a job on a scrapyd node."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import ProxyHandler, Request, build_opener

from crawler.base.errors import UserError
from crawler.base.terminal import printable
from crawler.redaction.redact import redact_text
from crawler.urls.normalization import absolute
from crawler.urls.userinfo import split_login

# The environment's proxy is for the crawl.
_DIRECT = build_opener(ProxyHandler({}))
# To list a project's spiders, a node starts a process.
_TIMEOUT, _TIMEOUT_OF_A_LOOK, _TIMEOUT_OF_A_CANCEL = 120, 30, 5
_END_OF_A_LOG = 4096


class NodeError(UserError):
    pass


class Node:
    """A client of one scrapyd's JSON API. Its methods raise NodeError."""

    def __init__(self, text: str) -> None:
        if (url := absolute(text if "://" in text else f"http://{text}")) is None:
            raise UserError(f"--node {redact_text(text)!r} should be like http://host:6800")
        url, self._login = split_login(url)
        self.url = url.rstrip("/")

    def projects(self) -> list[str]:
        return list(self.call("listprojects").get("projects", ()))

    def call(self, service: str, form: Any = None, timeout: float = _TIMEOUT, **query: str) -> Any:
        data = None if form is None else urlencode(form, doseq=True).encode()
        try:
            answer = json.loads(self.get(f"{service}.json?{urlencode(query)}", data, timeout))
            if answer["status"] == "ok":
                return answer
            problem = str(answer["message"]).strip().splitlines()[-1]
        except (ValueError, LookupError, TypeError):
            problem = "it does not answer as scrapyd does"
        raise NodeError(f"node {self.url}: {printable(redact_text(problem))[:300]}")

    def get(self, path: str, data: bytes | None, timeout: float) -> bytes:
        request = Request(f"{self.url}/{path}", data)
        if self._login:
            request.add_unredirected_header("Authorization", self._login)
        try:
            with _DIRECT.open(request, timeout=timeout) as response:
                return bytes(response.read())
        except HTTPError as error:
            raise NodeError(f"node {self.url} answers HTTP {error.code}") from None
        except (OSError, HTTPException) as error:
            why = getattr(error, "reason", error)
            raise NodeError(f"node {self.url} cannot be reached ({why})") from None


class JobState(Enum):
    ACTIVE = auto()
    """Pending or running."""
    FINISHED = auto()
    FORGOTTEN = auto()
    """A node that has restarted knows nothing of the jobs that it ran, though they may live on."""
    UNREACHABLE = auto()


@dataclass
class NodeJob:
    """One job on one scrapyd node."""

    node: Node
    project: str
    spider: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Chosen here, so that a job can be cancelled even if the answer to `schedule` is lost."""
    cancelled: bool = False
    cancel_is_owed: bool = False

    def schedule(self, arguments: Mapping[str, str], settings: Mapping[str, object]) -> None:
        pairs = [f"{name}={value}" for name, value in settings.items()]
        own = {"project": self.project, "spider": self.spider, "jobid": self.id, "setting": pairs}
        self.node.call("schedule", {**arguments, **own})

    def state(self) -> JobState:
        try:
            said = self.node.call("status", None, _TIMEOUT_OF_A_LOOK, job=self.id).get("currstate")
        except NodeError:
            return JobState.UNREACHABLE
        if said in ("pending", "running"):
            return JobState.ACTIVE
        # A pending job that is cancelled leaves no trace.
        return JobState.FINISHED if said == "finished" or self.cancelled else JobState.FORGOTTEN

    def cancel(self) -> None:
        """Asks the node to cancel the job. If it does not answer, `cancel_is_owed` is set."""
        form, self.cancelled = {"project": self.project, "job": self.id}, True
        try:
            self.node.call("cancel", form, _TIMEOUT_OF_A_CANCEL)
        except NodeError:
            self.cancel_is_owed = True
        else:
            self.cancel_is_owed = False

    def last_log_line(self) -> str:
        path = quote(f"logs/{self.project}/{self.spider}/{self.id}.log")
        log = self.node.get(path, None, _TIMEOUT_OF_A_LOOK)[-_END_OF_A_LOG:]
        return log.decode(errors="replace").rstrip().rpartition("\n")[2]
