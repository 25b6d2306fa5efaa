"""The practice site's shop, by its sitemap and the JSON-LD on its pages."""

from crawler import Key, Money, Record, SitemapSpider, css, json_ld


class Product(Record, version=1):
    sku: Key[str] = json_ld("sku")
    name: str = json_ld("name") | css("h1")
    brand: str | None = json_ld("brand.name")
    price: Money = json_ld("offers.price", currency=json_ld("offers.priceCurrency"))


class ShopSitemap(SitemapSpider):
    name = "shop_sitemap"
    start_urls = ["http://127.0.0.1:8047/"]
    detail_urls = r"/shop/[a-z-]+$"
    record = Product
