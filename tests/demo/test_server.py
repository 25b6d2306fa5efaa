"""The loopback server answers as told and keeps a true log."""

import socket
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from itertools import repeat

import pytest

from crawler.demo.server import Reply, Server
from tests.sites import most_at_once, page


def connect(server):
    return closing(HTTPConnection(server.address, server.port, timeout=10))


def ask(connection, method, path, body=None, headers=None):
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    return response, response.read()


def test_a_request_and_its_answer_are_logged(serve):
    server = serve(lambda hit: Reply("café", 201, {"X-Kind": "test"}, delay=0.05))
    with connect(server) as connection:
        response, body = ask(connection, "POST", "/a?b=c", b"sent", {"X-Asked": "yes"})
    assert (response.status, response.headers["X-Kind"], body) == (201, "test", "café".encode())
    [hit] = server.log
    assert (hit.method, hit.host, hit.path, hit.body) == ("POST", "127.0.0.1", "/a?b=c", b"sent")
    assert (hit.headers["x-asked"], hit.status, hit.sent) == ("yes", 201, 5)
    assert hit.finished - hit.arrived >= 0.05


def test_one_connection_carries_many_requests_even_bodiless_ones(serve):
    server = serve({"/": "hello", "/same": Reply("ignored", 304)})
    with connect(server) as connection:
        assert ask(connection, "HEAD", "/")[1] == b""
        first = connection.sock
        assert ask(connection, "GET", "/same")[1] == b""
        assert ask(connection, "GET", "/")[1] == b"hello"
        assert connection.sock is first
    assert most_at_once(server.log) == 1


def test_a_usual_header_can_be_replaced_or_left_out(serve):
    server = serve({"/": Reply("x", headers={"content-type": "text/plain", "Date": None})})
    with connect(server) as connection:
        response, _ = ask(connection, "GET", "/")
    assert response.headers.get_all("Content-Type") == ["text/plain"]
    assert "Date" not in response.headers


def test_it_stands_in_for_a_proxy(serve):
    server = serve({"shop.test/a?b": "the shop"})
    with connect(server) as connection:
        assert ask(connection, "GET", "http://shop.test:81/a?b")[1] == b"the shop"
    assert (server.log[0].host, server.log[0].path) == ("shop.test", "/a?b")


@pytest.mark.parametrize(
    "answer",
    [
        lambda _: b"not http",
        lambda _: Reply("not http", raw=True),
        lambda _: iter([b"not", b" http"]),
    ],
)
def test_a_raw_answer_goes_straight_to_the_socket_which_then_closes(serve, answer):
    server = serve(answer)
    with socket.create_connection((server.address, server.port), timeout=10) as client:
        client.sendall(b"GET / HTTP/1.1\r\n\r\n")
        with client.makefile("rb") as stream:
            assert stream.read() == b"not http"


def test_it_stops_at_once_in_the_middle_of_an_endless_answer():
    with socket.socket() as client:
        with Server(lambda _: repeat(b"x" * 1000)) as server:
            client.connect((server.address, server.port))
            client.sendall(b"GET / HTTP/1.1\r\n\r\n")
            assert client.recv(1) == b"x"
            began = time.monotonic()
        assert time.monotonic() - began < 1


def test_a_list_is_served_in_turn_and_an_unknown_path_is_404(serve):
    server = serve({"/": [Reply(status=500), "well again"]})
    with connect(server) as connection:
        statuses = [ask(connection, "GET", path)[0].status for path in ("/", "/", "/", "/other")]
    assert statuses == [500, 200, 200, 404]


def test_built_pages_are_repeatable_and_over_the_size_floor():
    assert page("One") == page("One") != page("Two").replace("Two", "One")
    assert len(page("", text="")) > 400


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux stamps TCP")
def test_a_request_that_is_read_late_is_logged_with_the_time_that_it_came(serve):
    server = serve({"/slow": Reply("slow", delay=0.3), "/next": "next"})
    with socket.create_connection((server.address, server.port), timeout=10) as client:
        client.sendall(b"GET /slow HTTP/1.1\r\n\r\n")
        time.sleep(0.1)
        before = time.time()
        client.sendall(b"GET /next HTTP/1.1\r\nConnection: close\r\n\r\n")
        after = time.time()
        while client.recv(4096):
            pass
    assert before <= server.hits("/next")[0].arrived <= after
