"""A model is judged as it now stands, and a valid one is never called invalid."""

from typing import Annotated

import pytest
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    RootModel,
    field_validator,
)

from crawler.extract.fields.validation import faults, normalised


class Offer(BaseModel):
    price: int = Field(gt=0)


class Product(BaseModel):
    name: str = Field(min_length=1)
    note: str = None
    offers: list[Offer] = []
    by_shop: dict[str, Offer] = {}


class Parsed(BaseModel):
    price: Annotated[int, BeforeValidator(lambda text: text.lstrip("£")), Field(gt=0)]


class Aliased(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    name: str = Field(alias="productName")


class Prefixed(BaseModel):
    sku: str

    @field_validator("sku")
    @classmethod
    def prefix(cls, sku):
        return f"shop-{sku}"


class Embedded(BaseModel):
    sizes: Json[list[int]]


def changed(model, **values):
    return model.model_copy(update=values)


FREE = Offer.model_construct(price=0)


@pytest.mark.parametrize(
    "model",
    [
        Product(name="Kettle", offers=[Offer(price=1)]),
        Parsed(price="£5"),
        Aliased(productName="Kettle"),
        Prefixed(sku="1"),
        Embedded(sizes="[1, 2]"),
        RootModel[list[int]]([1]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_that_pydantic_accepted_has_no_faults(model):
    before = model.model_dump()
    assert faults(model) is None
    assert model.model_dump() == before


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (Product.model_construct(), "name: Field required"),
        (changed(Product(name="a"), name=5), "name: Input should be a valid string (got 5)"),
        (changed(Product(name="a"), offers=[FREE]), "offers.price: Input should be greater"),
        (changed(Product(name="a"), by_shop={"x": FREE}), "by_shop.price: Input should be greater"),
        (changed(Parsed(price="£5"), price=-1), "price: Input should be greater"),
        (normalised(Product(name=" \0 ")), "name: String should have at least"),
    ],
    ids=["missing", "assigned", "in a list", "in a dict", "converted", "blank once tidied"],
)
def test_a_fault_is_found_and_named(model, fault):
    assert (faults(model) or "").startswith(fault)


def test_text_is_tidied_at_any_depth_in_a_copy():
    item = {"all": [Aliased(productName=" Cafe\u0301\0\ud800\n"), 5]}
    assert normalised(item) == {"all": [Aliased(productName="Café\ufffd"), 5]}
    assert item["all"][0].name.startswith(" ")
