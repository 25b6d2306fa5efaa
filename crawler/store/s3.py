"""The few calls on S3 that the store makes, with their errors in our terms."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from urllib3.exceptions import HTTPError

from crawler.errors import UserError
from crawler.store.folder import BucketAddress
from crawler.store.outages import Outage
from crawler.web.secrets import redact_text

_CONFIG = Config(
    connect_timeout=10,
    read_timeout=30,
    retries={"mode": "standard", "max_attempts": 1},
    # The environment's proxy is for the crawl.
    proxies={},
    # Not every store that speaks S3 has the newer checksums.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_IN_ONE_REQUEST = 256 * 2**20
_MOST_DELETED = 1000


class S3:
    def __init__(self, address: BucketAddress) -> None:
        # They would log each request's headers, and where the credentials were found.
        for name in ("boto3", "botocore", "s3transfer", "urllib3"):
            logging.getLogger(name).setLevel(logging.WARNING)
        self._bucket, self._prefix = address.bucket, address.prefix
        try:
            self._client = boto3.Session().client("s3", config=_CONFIG, **address.options)
        except (BotoCoreError, ValueError) as error:
            raise UserError(f"STORE_URL cannot be used: {redact_text(str(error))}") from None
        self._check()

    def get(self, path: str, position: int = 0, length: int | None = None) -> bytes:
        part = {} if length is None else {"Range": f"bytes={position}-{position + length - 1}"}
        with _outages():
            try:
                return bytes(self._client.get_object(**self._at(path), **part)["Body"].read())
            except ClientError as error:
                if _code(error) == "NoSuchKey":
                    raise FileNotFoundError(path) from None
                if _code(error) == "InvalidRange":
                    return b""
                raise

    def put(self, path: str, file: BinaryIO) -> None:
        size = file.seek(0, 2)
        file.seek(0)
        with _outages():
            if size <= _IN_ONE_REQUEST:
                self._client.put_object(**self._at(path), Body=file)
            else:
                self._client.upload_fileobj(file, **self._at(path))

    def delete(self, paths: list[str]) -> None:
        for start in range(0, len(paths), _MOST_DELETED):
            keys = [{"Key": self._prefix + path} for path in paths[start : start + _MOST_DELETED]]
            with _outages():
                answer = self._client.delete_objects(Bucket=self._bucket, Delete={"Objects": keys})
            for error in answer.get("Errors", ()):
                raise Outage(f"the bucket did not delete a file ({error.get('Code')})")

    def objects(self, start: str) -> Iterator[tuple[str, int]]:
        """The paths that begin so, with their sizes."""
        for page in self._pages(start):
            for found in page.get("Contents", ()):
                if not found["Key"].endswith("/"):
                    yield found["Key"].removeprefix(self._prefix), found["Size"]

    def folders(self, start: str) -> Iterator[str]:
        for page in self._pages(start, Delimiter="/"):
            for found in page.get("CommonPrefixes", ()):
                yield found["Prefix"].removeprefix(self._prefix).rstrip("/")

    def _pages(self, start: str, **more: str) -> Iterator[dict[str, Any]]:
        paginator = self._client.get_paginator("list_objects_v2")
        with _outages():
            yield from paginator.paginate(Bucket=self._bucket, Prefix=self._prefix + start, **more)

    def _at(self, path: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + path}

    def _check(self) -> None:
        """At the start, a refusal is a wrong setting. Later it is an outage like any other."""
        with _outages():
            try:
                self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)
            except NoCredentialsError:
                raise UserError(
                    "STORE_URL needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                ) from None
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500:
                    raise
                problem = f"bucket {self._bucket!r} answers {_code(error)}"
                raise UserError(f"STORE_URL cannot be used: {problem}") from None


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        raise Outage(f"the bucket failed ({_code(error)})") from error
    except (BotoCoreError, Boto3Error, HTTPError) as error:
        raise Outage(f"the bucket failed ({type(error).__name__})") from error


def _code(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code"))
