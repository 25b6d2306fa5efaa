"""The practice site's shop, by its JSON endpoint."""

from crawler import ApiSpider, Key, Money, Record, by_number, json_path


class Product(Record, version=1):
    sku: Key[str] = json_path("sku")
    name: str = json_path("name")
    price: Money = json_path("price", currency="GBP")
    in_stock: bool = json_path("in_stock")


class ShopApi(ApiSpider):
    name = "shop_api"
    start_urls = ["http://127.0.0.1:8047/api/products"]
    paging = by_number("page")
    records = "items"
    total = "total"
    record = Product
