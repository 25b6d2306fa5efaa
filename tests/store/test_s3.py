"""Which of a bucket's failures are waited out, and which checksums it is sent."""

import base64
import hashlib
import socket
import ssl
import threading
from contextlib import suppress
from io import BytesIO

import pytest
import trustme

from crawler.demo.server import Reply
from crawler.store.files.interface import BucketAddress
from crawler.store.files.outages import Refusal, StoreOutage, Waiting
from crawler.store.files.s3 import S3
from tests.cluster import s3_options

XML = {"Content-Type": "application/xml"}
EMPTY = Reply("<ListBucketResult></ListBucketResult>", 200, XML)


@pytest.fixture(autouse=True)
def no_metadata_service(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def bucket_at(endpoint, prefix="", **options):
    return S3(BucketAddress("crawls", prefix, s3_options(endpoint) | options))


def failure(status, code):
    error = f"<Error><Key>a</Key><Code>{code}</Code></Error>"
    return Reply(f"<DeleteResult>{error}</DeleteResult>" if status == 200 else error, status, XML)


def deleting(serve, *answers):
    """Deletes a file from a store that gives these answers in turn. Returns its requests."""
    answers = iter(answers)
    server = serve(lambda hit: EMPTY if hit.method == "GET" else next(answers))
    s3 = bucket_at(server.url)
    Waiting(60).until_done(lambda: s3.delete(["a"]))
    return server.log[1:]


DELETED = Reply("<DeleteResult></DeleteResult>", 200, XML)


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (200, "AccessDenied"),
        (400, "MissingContentMD5"),
        (400, "ExpiredToken"),
        (403, "InvalidAccessKeyId"),
        (404, "NoSuchBucket"),
        (405, "MethodNotAllowed"),
        (501, "NotImplemented"),
    ],
)
def test_a_permanent_error_is_not_waited_for(serve, status, code):
    with pytest.raises(Refusal, match=f"'crawls' answers {code} when asked to delete"):
        deleting(serve, *[failure(status, code)] * 2, DELETED)


@pytest.mark.parametrize(
    ("status", "code"),
    [(200, "InternalError"), (400, "RequestTimeout"), (429, "Busy"), (503, "SlowDown")],
)
def test_a_transient_error_is_waited_out(serve, status, code):
    assert len(deleting(serve, *[failure(status, code)] * 2, DELETED)) == 3


def test_a_file_that_is_gone_already_counts_as_deleted(serve):
    assert len(deleting(serve, failure(200, "NoSuchKey"))) == 1


def test_a_store_is_sent_content_md5_and_no_newer_checksum(serve):
    def answer(hit):
        return Reply("<Result><UploadId>1</UploadId></Result>", 200, XML | {"ETag": '"1"'})

    server = serve(answer)
    s3 = bucket_at(server.url)
    s3.delete(["a"])
    deletion = server.log[-1]
    s3.get("a")
    digest = base64.b64decode(deletion.headers["Content-MD5"])
    assert digest == hashlib.md5(deletion.body).digest()
    assert not [name for hit in server.log for name in hit.headers if "checksum" in name.lower()]


@pytest.mark.servers
def test_an_old_store_takes_a_file_in_parts_and_many_deletions(minio, monkeypatch):
    monkeypatch.setattr("crawler.store.files.s3._IN_ONE_REQUEST", 2**20)
    s3, data, sent = bucket_at(minio.endpoint, "parts/"), bytes(range(256)) * 40_000, []
    s3._client.meta.events.register(
        "before-send", lambda request, **_: sent.extend(request.headers)
    )
    s3.put("large", BytesIO(data))
    s3.put("small & <odd>", BytesIO(b"x"))
    assert s3.get("large") == data
    s3.delete([*map(str, range(1000)), "large", "small & <odd>"])
    assert list(s3.objects("")) == []
    assert not [name for name in sent if "checksum" in name.lower() or "trailer" in name.lower()]


def test_a_store_that_is_down_is_an_outage(serve):
    with pytest.raises(StoreOutage) as caught:
        bucket_at(serve.refusing())
    assert not isinstance(caught.value, Refusal)


@pytest.mark.parametrize("flaw", ["unknown authority", "other host", "no TLS"])
def test_a_fault_of_tls_is_refused(flaw, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("a.test" if flaw == "other host" else "127.0.0.1").configure_cert(context)
    (authority if flaw == "other host" else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca")

    def greet():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as peer, suppress(OSError):
                    if flaw == "no TLS":
                        peer.recv(65536)
                        peer.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
                    else:
                        context.wrap_socket(peer, server_side=True).close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        threading.Thread(target=greet, daemon=True).start()
        with pytest.raises(Refusal, match="speak TLS" if flaw == "no TLS" else "certificate"):
            bucket_at(f"https://127.0.0.1:{listener.getsockname()[1]}", verify=str(tmp_path / "ca"))
