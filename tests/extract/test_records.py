import copy
import pickle
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from itemadapter import ItemAdapter
from parsel import Selector
from pydantic import Field, ValidationError, field_validator, model_validator

from crawler.extract.fields.selectors import css, json_path, page_url, xpath
from crawler.extract.fields.types import Country, Key, Url
from crawler.extract.fields.validation import faults, normalised
from crawler.extract.records import (
    DeclarationError,
    Record,
    faults_of,
    key_of,
    read_record,
)
from crawler.extract.values.json_values import plain
from crawler.extract.values.money import Money
from crawler.extract.values.quantities import Quantity
from crawler.extract.values.record_keys import reading_faults
from crawler.extract.values.site_conventions import Site

SITE = Site("https://shop.test/a/b")
PAGE = """<h1> A  Light </h1><table><tr><th>UPC</th><td>a897</td></tr></table>
<p class="price_color">{}</p><time datetime="{}">soon</time>"""


class Book(Record, version=2):
    upc: Key[str] = css("th:contains('UPC') + td")
    title: str = css("h1")
    price: Money = css(".price_color", between=(1, 500))
    released: date | None = css("time::attr(datetime)")


def read(kind, html, /, **values):
    return read_record(kind, Selector(text=html, type="html"), SITE, **values)


def book(price="£51.77", released="2026-12-25", /, **values):
    return read(Book, PAGE.format(price, released), **values)


def test_the_example_in_the_design_reads_a_page():
    record = book()
    assert plain(record) == {
        "upc": "a897",
        "title": "A Light",
        "price": {"amount": "51.77", "currency": "GBP"},
        "released": "2026-12-25",
    }
    assert (faults_of(record), faults(record), key_of(record)) == ([], None, "a897")
    assert (Book.schema_version, Record.schema_version) == (2, 1)
    assert ItemAdapter(record)["title"] == "A Light"


def test_annotations_may_be_strings_and_name_local_types():
    class Seller(Record):
        name: "str" = css("b")

    class Offer(Record):
        id: "Key[int]" = css("i")
        date: "date | None" = css("time")
        seller: "Seller" = css("p")
        related: "list[Offer] | None" = css("aside > div")

    record = read(Offer, "<i>7</i><time>1 May 2026</time><p><b>Ann</b></p>")
    assert plain(record) == {
        "id": 7,
        "date": "2026-05-01",
        "seller": {"name": "Ann"},
        "related": None,
    }


def test_a_fault_names_the_url_field_selector_and_text_and_spares_other_fields():
    record = book("£900")
    assert faults_of(record) == [
        "https://shop.test/a/b: price: css('.price_color') gave '£900': "
        "900 GBP is above the believable 500"
    ]
    assert (record.price, record.title, record.released) == (None, "A Light", date(2026, 12, 25))


def test_an_optional_field_that_cannot_be_read_is_a_fault_too():
    (fault,) = faults_of(book("£5", "03/04/2026"))
    assert "released" in fault
    assert "date_order" in fault


def test_a_fault_is_one_short_printable_line():
    (fault,) = faults_of(book("£5", "\x9b[2J\u202e\n" + "x" * 5000))
    assert fault.isprintable()
    assert len(fault) < 400


@pytest.mark.parametrize(
    "copied",
    [Book.model_copy, normalised, copy.deepcopy, lambda record: pickle.loads(pickle.dumps(record))],
)
def test_a_copy_keeps_its_faults_until_the_field_is_given_a_value(copied):
    original = book("Call for price")
    record = copied(original)
    assert len(faults_of(record)) == 1
    record.price = Money(amount=Decimal(5), currency="GBP")
    assert (faults_of(record), len(faults_of(original))) == ([], 1)


def test_values_from_the_spider_replace_fields_and_are_validated():
    assert faults_of(book("junk", price={"amount": "5", "currency": "EUR"})) == []
    assert book(released=None).released is None
    assert "title: given by the spider" in faults_of(book(title=5))[0]
    assert "cannot be empty" in faults_of(book(upc=" "))[0]
    with pytest.raises(TypeError, match="no field 'titel'"):
        book(titel="x")


def test_a_record_built_by_hand_validates_as_any_model():
    price = Money(amount=Decimal(5), currency="GBP")
    record = Book(upc="1", title="t", price=price)
    assert (record.released, faults_of(record)) == (None, [])
    assert Book.model_validate_json(record.model_dump_json()) == record
    for wrong in ({"upc": ""}, {"title": None}, {"price": {"amount": 900, "currency": "GBP"}}):
        with pytest.raises(ValidationError):
            Book(**{"upc": "1", "title": "t", "price": price} | wrong)


def test_validators_run_once_even_when_another_field_fails():
    calls = []

    class Inner(Record):
        n: int = css("i")

        @model_validator(mode="after")
        def count(self):
            calls.append(self.n + 1)
            return self

    class Outer(Record):
        title: str = css("h1")
        inner: Inner = css("p")
        size: Annotated[int, Field(gt=0)] = css("b")
        tags: list[str] = Field(default_factory=list)

        @field_validator("title")
        @classmethod
        def exclaim(cls, title):
            return {"a": "a!"}[title]

    record = read(Outer, "<h1>a</h1><p><i>1</i></p><b>0</b>")
    assert (record.title, record.inner.n, record.size, record.tags) == ("a!", 1, None, [])
    assert (calls, len(faults_of(record))) == ([2], 1)
    first, second = faults_of(read(Outer, "<h1>z</h1><p></p><b>1</b>"))
    assert "title: css('h1') gave 'z': KeyError" in first
    assert "inner.n: css('i'): required, but nothing matched" in second


def test_a_failing_model_validator_is_a_fault_of_the_whole_record():
    class Span(Record):
        low: int = css("i")
        high: int = css("b")

        @model_validator(mode="after")
        def ordered(self):
            raise ValueError("low is above high")

    record = read(Span, "<i>2</i><b>1</b>")
    assert (record.low, faults_of(record)) == (2, [f"{SITE.url}: Span: low is above high"])


def test_a_subclass_inherits_replaces_and_validates_fields():
    class Used(Book):
        title: str = css("h2")
        grade: str = "good"

        @field_validator("upc")
        @classmethod
        def shout(cls, upc):
            return upc.upper()

    record = read(Used, PAGE.format("£5", ""))
    assert (record.upc, record.title, record.grade) == ("A897", None, "good")
    assert (Used.schema_version, book().title) == (2, "A Light")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name",
    ["url", "name", "key", "description", "read", "version", "schema", "json", "copy", "site"],
)
def test_likely_field_names_are_free(name):
    kind = type("Thing", (Record,), {"__annotations__": {name: str}, name: css("h1")})
    assert plain(normalised(read(kind, "<h1>x</h1>"))) == {name: "x"}
    assert getattr(read(kind, "<p>", **{name: "y"}), name) == "y"


def test_the_parts_of_a_compound_key_cannot_run_together():
    class Variant(Record):
        sku: Key[str] = css("i")
        size: Key[str] = css("b")

    class Keyless(Record):
        url: Url = page_url()

    assert key_of(Variant(sku="a,b", size="c")) != key_of(Variant(sku="a", size="b,c"))
    assert key_of(read(Variant, "<i>a</i>")) is None
    assert key_of(read(Keyless, "<p>")) is None


@pytest.mark.parametrize(
    ("annotation", "selection", "words"),
    [
        (str, css("p >"), "not a valid selector"),
        (str, css("p::txt"), "not a valid selector"),
        (str, xpath("//p["), "not a valid selector"),
        (str, json_path("a..b"), "not a valid selector"),
        (str, json_path("a", within="#"), "not a valid selector"),
        (dict, css("p"), "cannot fill"),
        (Selector, css("p"), "cannot fill"),
        (int | str, css("p"), "cannot fill"),
        ("Missing", css("p"), "Missing must be defined"),
        (str, css("p", frist=True), "frist= is not an option"),
        (str, css("p", between=(1, 2)), "does not apply to str"),
        (int, css("p", between=(2, 1)), "between="),
        (int, css("p", between=5), "between="),
        (date, css("p", between=(1, 2)), "as dates"),
        (int, css("p", default=1) | css("b", default=2), "give it once"),
        (float, css("p", currency="EUR"), "float cannot hold money"),
        (Money, css("p", currency="EURO"), "ISO 4217"),
        (Money, css("p", currency=css("[")), "not a valid selector"),
        (Money, css("p", default=0), "default=0"),
        (Money, css("p", decimal_separator=";"), "decimal_separator"),
        (date, css("p", date_order="DDMM"), "date_order"),
        (Quantity, css("p", unit="gallon"), "US gallon"),
        (str, css("p", pattern="("), "regular expression"),
        (str, css("p", convert="upper"), "function"),
        (Key[str] | None, css("p"), "key is required"),
        (Key[list[str]], css("p"), "one plain value"),
        (css("p"), css("p"), "hides this type"),
    ],
)
def test_a_mistake_in_a_declaration_is_one_line_at_once(annotation, selection, words):
    with pytest.raises(DeclarationError, match=words) as raised:
        type("Thing", (Record,), {"__annotations__": {"x": annotation}, "x": selection})
    assert str(raised.value).startswith("Thing")
    assert "\n" not in str(raised.value)


def test_a_price_is_never_a_float_and_a_selector_needs_a_type():
    with pytest.raises(DeclarationError, match="float cannot hold money"):

        class Cheap(Record):
            sale_price: float = css("p")

    with pytest.raises(DeclarationError, match="give it a type"):

        class Untyped(Record):
            title = css("h1")


class Everything(Record):
    text: str = json_path("x")
    count: int = json_path("x")
    ratio: float = json_path("x")
    flag: bool = json_path("x")
    day: date = json_path("x")
    price: Money = json_path("x", currency="EUR")
    links: list[Url] = json_path("x")
    country: Country = json_path("x")
    weight: Quantity = json_path("x", unit="g")
    grade: Literal["a", 1] = json_path("x")


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.decimals() | st.text(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("x"), inner),
        max_leaves=4,
    )
)
def test_whatever_the_data_each_required_field_has_a_value_or_one_fault(value):
    record = read_record(Everything, {"x": value}, SITE)
    lines = faults_of(record)
    assert len(lines) == list(vars(record).values()).count(None)
    assert all(line.isprintable() for line in lines)


def test_pydantic_settings_keep_their_meaning():
    class Checked(Record, version=3, validate_assignment=True, str_to_upper=True):
        name: Annotated[str, Field(alias="Name")] = css("h1")
        stock: int = css("b", between=(0, 9))

    record = read(Checked, "<h1>a</h1>")
    with pytest.raises(ValidationError, match="believable"):
        record.stock = 10
    record.stock = "3"
    assert (record.name, record.stock, faults_of(record)) == ("A", 3, [])


def test_the_reason_for_an_invalid_record_has_its_url_once():
    class Book(Record):
        title: str = css("h1")
        author: str = css("h2")

    book = read_record(Book, Selector("<p>Gone</p>"), Site("https://shop.test/1"))
    absent = "required, but nothing matched"
    assert reading_faults(book) == [
        f"https://shop.test/1: title: css('h1'): {absent}; author: css('h2'): {absent}"
    ]
