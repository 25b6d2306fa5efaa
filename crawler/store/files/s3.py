"""The few calls on S3 that the store makes, with their errors in our terms."""

import base64
import hashlib
import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import boto3
from boto3.exceptions import Boto3Error
from botocore import exceptions
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError
from urllib3.exceptions import HTTPError
from urllib3.util.ssl_match_hostname import CertificateError

from crawler.base.errors import UserError
from crawler.base.terminal import printable
from crawler.redaction.redact import redact_text
from crawler.store.files.interface import BucketAddress
from crawler.store.files.outages import Refusal, StoreOutage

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
_MAX_DELETED = 1000

# A 4xx answer will be the same next time, and a 5xx may not, except for these.
_TRANSIENT_STATUSES = (408, 429, 499)
_PERMANENT_STATUSES = (501, 505)
# These count whatever the status, which is 200 for a failure within DeleteObjects.
_TRANSIENT_CODES = frozenset(
    [
        "BadDigest",
        "ConditionalRequestConflict",
        "IncompleteBody",
        "InternalError",
        "OperationAborted",
        "RequestTimeout",
        "ServiceUnavailable",
        "SlowDown",
        "SlowDownRead",
        "SlowDownWrite",
        "Throttling",
        "ThrottlingException",
        "TooManyRequests",
        "XMinioServerNotInitialized",
    ]
)
_TRANSIENT_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.CredentialRetrievalError,
    Boto3Error,
    HTTPError,
    ResponseParserError,
)
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
_ADVICE = {
    "AccessDenied": "check the keys and their permissions",
    "AuthorizationHeaderMalformed": "check AWS_REGION_NAME",
    "ExpiredToken": "renew AWS_SESSION_TOKEN",
    "InvalidAccessKeyId": "check AWS_ACCESS_KEY_ID",
    "NoSuchBucket": "create it, or check its name",
    "PermanentRedirect": "check AWS_REGION_NAME and AWS_ENDPOINT_URL",
    "RequestTimeTooSkewed": "set this machine's clock",
    "SignatureDoesNotMatch": "check AWS_SECRET_ACCESS_KEY",
}


class S3:
    """A call raises Outage if it may work later, and Refusal if it will not."""

    def __init__(self, address: BucketAddress) -> None:
        # They would log each request's headers, and where the credentials were found.
        for name in ("boto3", "botocore", "s3transfer", "urllib3"):
            logging.getLogger(name).setLevel(logging.WARNING)
        self._bucket, self._prefix = address.bucket, address.prefix
        try:
            self._client = boto3.Session().client("s3", config=_CONFIG, **address.options)
        except (BotoCoreError, ValueError) as error:
            raise UserError(f"STORE_URL cannot be used: {redact_text(str(error))}") from None
        self._client.meta.events.register("before-sign.s3.DeleteObjects", _use_content_md5)
        with self._trying("list"):
            self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)

    def get(self, path: str, position: int = 0, length: int | None = None) -> bytes:
        part = {} if length is None else {"Range": f"bytes={position}-{position + length - 1}"}
        with self._trying("read"):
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
        with self._trying("write"):
            if size <= _IN_ONE_REQUEST:
                self._client.put_object(**self._at(path), Body=file)
            else:
                self._client.upload_fileobj(file, **self._at(path))

    def delete(self, paths: list[str]) -> None:
        for start in range(0, len(paths), _MAX_DELETED):
            keys = [{"Key": self._prefix + path} for path in paths[start : start + _MAX_DELETED]]
            with self._trying("delete"):
                answer = self._client.delete_objects(Bucket=self._bucket, Delete={"Objects": keys})
            codes = {str(error.get("Code")) for error in answer.get("Errors", ())} - {"NoSuchKey"}
            if codes:
                raise self._failure("delete", min(codes - _TRANSIENT_CODES or codes), 200)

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
        with self._trying("list"):
            yield from paginator.paginate(Bucket=self._bucket, Prefix=self._prefix + start, **more)

    def _at(self, path: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + path}

    @contextmanager
    def _trying(self, action: str) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
            raise self._failure(action, _code(error), status) from error
        except exceptions.NoCredentialsError:
            raise Refusal("STORE_URL needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY") from None
        except _TRANSIENT_ERRORS as error:
            if problem := _tls_problem(error):
                raise Refusal(f"STORE_URL cannot be used: {problem}") from error
            raise StoreOutage(f"the bucket failed ({type(error).__name__})") from error
        except BotoCoreError as error:
            problem = " ".join(redact_text(str(error)).split())[:200]
            raise Refusal(f"STORE_URL cannot be used: {problem}") from error

    def _failure(self, action: str, code: str, status: int) -> StoreOutage:
        code = printable(code)[:80]
        transient = status >= 500 or status in _TRANSIENT_STATUSES or code in _TRANSIENT_CODES
        if transient and status not in _PERMANENT_STATUSES:
            return StoreOutage(f"the bucket failed ({code})")
        advice = f": {_ADVICE[code]}" if code in _ADVICE else ""
        return Refusal(
            f"STORE_URL cannot be used: bucket {self._bucket!r} answers {code} "
            f"when asked to {action}{advice}"
        )


def _use_content_md5(request: AWSRequest, **_: object) -> None:
    """DeleteObjects needs a checksum. boto3 sends a CRC32, but only MD5 is known to every store."""
    for name in list(request.headers):
        if name.lower().startswith(("x-amz-checksum-", "x-amz-sdk-checksum-", "content-md5")):
            del request.headers[name]
    digest = hashlib.md5(request.body, usedforsecurity=False).digest()
    request.headers["Content-MD5"] = base64.b64encode(digest).decode()


def _tls_problem(error: BaseException | None) -> str | None:
    """A fault of TLS that will not pass, unlike a connection that broke during the handshake."""
    while error is not None:
        if isinstance(error, ssl.SSLCertVerificationError):
            why = error.verify_message.rstrip(".")
            return f"its certificate is not trusted ({why}): check the address, or AWS_VERIFY"
        if isinstance(error, CertificateError):
            return "its certificate is for another host: check AWS_ENDPOINT_URL"
        if isinstance(error, ssl.SSLError) and error.reason in _NOT_TLS:
            return "it does not speak TLS: check AWS_ENDPOINT_URL"
        error = error.__cause__ or error.__context__
    return None


def _code(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code"))
