"""WATCH tells of published changes once, by each channel, and keeps what it could not send."""

import email.policy
import json

import pytest
from aiosmtpd.controller import Controller

from tests.shops import Shop, prices, product, rows_of, usual_price
from tests.sites import Reply, error

pytestmark = pytest.mark.slow

WATCH = [
    {"field": "price.amount", "falls": "10%"},
    {"field": "availability", "becomes": "OutOfStock"},
    {"event": "added"},
    {"event": "removed"},
]


@pytest.fixture
def mailbox(serve):
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    box = Mailbox()
    box.port = int(serve.refusing().rpartition(":")[2])
    server = Controller(box, "127.0.0.2", box.port)
    server.start()
    yield box
    server.stop()


def told(hook):
    """Of each alert on the data, what happened to each record."""
    alerts = (json.loads(hit.body) for hit in hook.log if hit.status == 200)
    changed = (alert for alert in alerts if alert["event"] == "data_changed")
    return [
        {record["item"]["sku"]: record["event"] for record in alert["records"]} for alert in changed
    ]


def test_one_alert_lists_what_matched_and_one_that_failed_goes_with_the_next_run(
    serve, mannerly, mailbox
):
    shop, answers = Shop(serve, 8), {"/hook": Reply("ok")}
    hook = serve(answers)
    settings = {"WATCH": json.dumps(WATCH), "ALERT_WEBHOOK_URL": f"{hook.url}/hook"}
    settings |= {"ALERT_EMAIL_TO": "me@a.test", "MAIL_HOST": "127.0.0.2", "MAIL_PORT": mailbox.port}

    def night(**pages):
        shop.pages |= {f"/{path}": answer for path, answer in pages.items()}
        assert mannerly.crawl("products", url=shop.url, **settings).code == 0

    night()
    assert (hook.log, mailbox) == ([], [])
    sold_out = product(3, usual_price(3), availability="OutOfStock")
    night(t1=product(1, 20), t2=product(2, 34), t3=sold_out, t4=error(404), t9=product(9, 5))
    assert told(hook) == [{"T1": "changed", "T3": "changed", "T4": "removed", "T9": "added"}]
    for text in (
        json.loads(hook.log[0].body)["text"].replace("&gt;", ">"),
        mailbox[0].get_content(),
    ):
        assert f'{shop.url}/t1\n  price.amount: "27.90" -> "20" (-28%)' in text.replace("\r", "")
    answers["/hook"] = error(503)
    night(t5=product(5, 30))
    answers["/hook"] = Reply("ok")
    night()
    night()
    assert (told(hook)[1:], len(mailbox)) == ([{"T5": "changed"}], 2)


def test_held_data_alerts_only_once_it_is_accepted(serve, mannerly):
    shop, hook = Shop(serve, 4), serve(lambda _: Reply("ok"))
    (mannerly.folder / "mannerly.toml").write_text(
        f'ALERT_WEBHOOK_URL = "{hook.url}/"\nWATCH = [{{field = "price", falls = "10%"}}]\n'
    )
    mannerly.crawl("products", url=shop.url)
    shop.pages["/t1"] = product(1, "0.27")
    mannerly.crawl("products", url=shop.url)
    assert [json.loads(hit.body)["event"] for hit in hook.log] == ["records_held"]
    assert mannerly.run("accept", "last").code == 0
    mannerly.crawl("products", url=shop.url)
    assert told(hook) == [{"T1": "changed"}]


def test_a_wrong_rule_is_refused_before_any_request(serve, mannerly):
    shop = Shop(serve, 1)
    result = mannerly.crawl("products", url=shop.url, WATCH='[{"field": "price", "fall": "10%"}]')
    assert (result.code, "did you mean 'falls'" in result.stderr, shop.server.log) == (2, True, [])


def test_a_night_without_a_price_or_a_page_hides_neither_a_fall_nor_a_jump(serve, mannerly):
    shop, hook = Shop(serve, 30), serve(lambda _: Reply("ok"))
    settings = {"WATCH": json.dumps(WATCH[:1]), "ALERT_WEBHOOK_URL": hook.url}
    for pages in (
        {},
        {"/t1": product(1, 0), "/t2": error(404), "/t3": product(3, 0), "/t4": error(404)},
        {f"/t{n}": product(n, price) for n, price in enumerate((20, 20, 4190, 4890), 1)},
    ):
        shop.pages |= pages
        assert mannerly.crawl("products", url=shop.url, **settings).code == 0
    assert told(hook) == [{"T1": "changed", "T2": "added"}]
    published = prices(rows_of(mannerly, "export", "products"))
    assert (published["T3"], "T4" in published) == (None, False)


def test_rules_that_are_first_given_to_accept_are_applied(serve, mannerly):
    shop, hook = Shop(serve, 4), serve(lambda _: Reply("ok"))
    mannerly.crawl("products", url=shop.url)
    shop.pages["/t1"] = product(1, "0.27")
    mannerly.crawl("products", url=shop.url)
    mannerly.run("accept", "last", WATCH=json.dumps(WATCH), ALERT_WEBHOOK_URL=hook.url)
    assert told(hook) == [{"T1": "changed"}]


def test_a_project_wide_rule_is_named_for_a_typo_but_not_for_another_spiders_field(serve, mannerly):
    fields = ("price.amount", "titel")
    rules = ", ".join(f'{{field = "{field}", changes = true}}' for field in fields)
    (mannerly.folder / "mannerly.toml").write_text(f"WATCH = [{rules}]")
    url = Shop(serve, 1).url
    told = mannerly.crawl("site", url=url).output
    assert [f"WATCH names the field {field!r}" in told for field in fields] == [False, True]
    told = mannerly.crawl("site", url=url, WATCH=json.dumps(WATCH)).output
    assert "WATCH names the field 'price.amount'" in told
