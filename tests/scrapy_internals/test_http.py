"""The short cuts through Scrapy's objects give what its own ways give."""

import gc
import weakref

import pytest
from scrapy import FormRequest, Request
from scrapy.http import Headers, HtmlResponse

from crawler.frontier.request_serializer import copy_of
from crawler.scrapy_internals.http import fields_of, untie_selector


def test_the_fields_of_headers_are_their_items():
    headers = Headers([("content-type", "a"), ("X-b", "1"), (b"x-B", 2), ("Empty", None)])
    assert list(fields_of(headers).items()) == list(headers.items())


def test_a_response_that_has_been_searched_is_freed_without_the_collector():
    response = HtmlResponse("http://a.test/", body=b"<p>x</p>")
    assert response.css("p::text").get() == "x"
    untie_selector(response)
    assert response.selector.response.url == "http://a.test/"
    alive = weakref.ref(response)
    gc.disable()
    try:
        del response
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "given",
    [
        Request("http://a.test/é ü?q=é#f", headers={"A": "1"}, meta={"m": [1]}, encoding="latin-1"),
        Request("http://a.test/a b", meta={"verbatim_url": True}),
        Request("http://a.test/", meta={"verbatim_url": False}, cb_kwargs={"a": 1}, priority=3),
        FormRequest("http://a.test/", formdata={"a": "1"}),
    ],
)
def test_a_copy_of_a_request_is_as_scrapy_makes_it(given):
    copy = copy_of(given)
    assert (type(copy), copy.to_dict()) == (type(given), given.copy().to_dict())
    assert copy.meta is not given.meta
    assert copy.headers is not given.headers
