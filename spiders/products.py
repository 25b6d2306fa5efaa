"""`products`: the products under a URL, from schema.org and Open Graph data."""

from collections.abc import Iterator

from scrapy.http import Response

from crawler.base.errors import UserError
from crawler.base_spiders.walk import Walk
from crawler.extract.page import Page
from crawler.extract.structured.products import Product, read_products
from crawler.extract.values.currencies import currency_code
from crawler.frontier.visit import this_visit
from crawler.redaction.redact import redact_url


class ProductsSpider(Walk):
    """`-a currency=CODE` says what a bare `$` or `kr` means on the site."""

    name = "products"
    own_arguments = ("currency",)
    # A category's products mostly live outside its directory.
    one_link_outside = True
    # The same products in another currency would only be wrong rows.
    follows_switches = False

    def __init__(self, name: str | None = None, **arguments: object) -> None:
        super().__init__(name, **arguments)
        code = self.arguments.get("currency")
        try:
            self._currency = code and currency_code(code)
        except ValueError as error:
            raise UserError(f"-a currency: {error}") from None

    def read(self, page: Page, response: Response) -> Iterator[Product]:
        for found in read_products(page, self._currency or None):
            product = found.product.model_copy(update={"url": redact_url(this_visit().url)})
            if found.fault is not None:
                this_visit().result.faults.append((product, found.fault))
            yield product
