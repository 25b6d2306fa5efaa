"""Starts a real PostgreSQL, and a real S3 (SeaweedFS), on loopback ports of their own."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

from crawler.store.folder import BucketAddress, Folder
from tests.harness import TIMEOUT, wait_until

KEY, SECRET = "tester", "a-secret-of-the-bucket"
PASSWORD = "a-secret-of-the-database"
# PostgreSQL refuses to run as root.
_USER = "nobody" if os.geteuid() == 0 else None


def free_ports(number):
    with ExitStack() as held:
        sockets = [
            held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(number)
        ]
        return [each.getsockname()[1] for each in sockets]


def _program(name, *places):
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, places)))
    if found is None:
        pytest.fail(f"{name} is not installed: see .ci/run")
    return found


class Postgres:
    def __init__(self, fsync="off"):
        """Without fsync it still survives its own crash, though not the machine's."""
        self._fsync = fsync
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        [self.port] = free_ports(1)
        (self._folder / "password").write_text(PASSWORD)
        if _USER:
            shutil.chown(self._folder, _USER)
        login = ("-U", "tester", "-A", "scram-sha-256", "--pwfile", "password")
        self._run("initdb", "-D", "data", "-E", "UTF8", "--no-locale", "--no-sync", *login)
        self.start()

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._fsync}"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "start")

    def stop(self):
        """As in a crash: it recovers from its log when it starts again."""
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "stop")

    def new_database(self):
        import psycopg

        name = f"crawl_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def close(self):
        with suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self._folder)

    def _url(self, database):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def _run(self, name, *arguments):
        program = _program(name, *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        subprocess.run(
            [program, *arguments],
            cwd=self._folder,
            user=_USER,
            check=True,
            timeout=TIMEOUT,
            stdout=subprocess.DEVNULL,
        )


class Seaweed:
    BUCKET = "crawls"

    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="s3-"))
        parts = [
            f"{part}.port{kind}"
            for part in ("s3", "master", "volume", "filer")
            for kind in ("", ".grpc")
        ]
        self._ports = dict(zip(parts, free_ports(len(parts)), strict=True))
        self.endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        keys = [{"accessKey": KEY, "secretKey": SECRET}]
        user = {"name": KEY, "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        self.start()

    @property
    def env(self):
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    @property
    def options(self):
        return {
            "endpoint_url": self.endpoint,
            "aws_access_key_id": KEY,
            "aws_secret_access_key": SECRET,
        }

    @cached_property
    def client(self):
        import boto3
        from botocore.config import Config

        config = Config(proxies={}, retries={"max_attempts": 0}, read_timeout=10)
        return boto3.client("s3", config=config, **self.options)

    def start(self):
        command = [_program("weed", Path(__file__).parents[1] / ".tools" / "bin"), "server", "-s3"]
        command += ["-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.config=s3.json"]
        command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.minFreeSpace=10MiB"]
        command += [
            "-master.volumeSizeLimitMB=256",
            "-volume.max=100",
            "-master.electionTimeout=1s",
        ]
        command += [f"-{name}={port}" for name, port in self._ports.items()]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        wait_until(self._is_ready)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def new_prefix(self):
        return f"s3://{self.BUCKET}/{secrets.token_hex(4)}"

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _is_ready(self):
        from botocore.exceptions import BotoCoreError, ClientError

        assert self._process.poll() is None, (self._folder / "log").read_text()[-3000:]
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=self.BUCKET)
            self.client.put_object(Bucket=self.BUCKET, Key="ready", Body=b"x" * 5000)
        except (BotoCoreError, ClientError):
            time.sleep(0.3)
            return False
        return True


@dataclass(frozen=True)
class Cluster:
    """An empty database, and an empty folder in a bucket."""

    postgres: Postgres
    seaweed: Seaweed
    state_url: str
    store_url: str

    @property
    def keywords(self):
        """For the `mannerly` fixture's commands."""
        return {"STATE_URL": self.state_url, "STORE_URL": self.store_url, "env": self.seaweed.env}

    def folder(self, root):
        prefix = self.store_url.rpartition("/")[2]
        return Folder(
            root, self.state_url, BucketAddress(Seaweed.BUCKET, f"{prefix}/", self.seaweed.options)
        )

    def download(self, place):
        """Copies the bucket's files into a folder."""
        files = self.folder(place).files
        for top in ("warc", "items", "held", "aside", "runs", "spool"):
            for path, _ in files.under(top):
                (place / path).parent.mkdir(parents=True, exist_ok=True)
                (place / path).write_bytes(files.read(path))
        return place


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def seaweed():
    with closing(Seaweed()) as server:
        yield server


@pytest.fixture
def cluster(postgres, seaweed):
    return Cluster(postgres, seaweed, postgres.new_database(), seaweed.new_prefix())
