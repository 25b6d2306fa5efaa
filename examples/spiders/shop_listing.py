"""The practice site's shop, by its paged list and its product pages."""

from crawler import Key, ListingSpider, Money, Record, Url, css, page_url


class Product(Record, version=1):
    sku: Key[str] = css(".sku")
    name: str = css("h1")
    price: Money = css(".price", between=(1, 5000))
    stock: str | None = css(".stock")
    url: Url = page_url()


class ShopListing(ListingSpider):
    name = "shop_listing"
    start_urls = ["http://127.0.0.1:8047/shop/"]
    next_page = "a.next"
    detail_links = ".product h2 a"
    record = Product
