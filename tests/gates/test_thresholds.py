import pytest

from crawler.base.errors import UserError
from crawler.gates.thresholds import GateRules


def test_the_defaults_are_those_of_the_contract():
    rules = GateRules.of({})
    assert (rules.threshold("fill", "name"), rules.threshold("items")) == (0.05, 1 / 3)


def test_the_nearest_rule_wins():
    fields = {"price": {"fill": 0.2}, "price.currency": {"fill": True}, "note": False}
    rules = GateRules.of({"fill": 0.1, "fields": fields})
    names = ["name", "price.amount", "price.currency", "note"]
    assert [rules.threshold("fill", name) for name in names] == [0.1, 0.2, 0.05, None]


def test_a_spiders_rules_are_laid_over_the_settings_gate_by_gate():
    rules = GateRules.of(
        {"items": 0.5, "fields": {"price": {"fill": 0.2, "numbers": 2}}},
        {"fields": {"price": {"numbers": "off"}}},
    )
    assert rules.threshold("items") == 0.5
    assert (rules.threshold("fill", "price"), rules.threshold("numbers", "price")) == (0.2, None)


def test_turning_text_off_turns_off_its_parts_unless_they_are_named():
    rules = GateRules.of({"text": False, "mojibake": 0.2})
    assert (rules.threshold("sameness", "a"), rules.threshold("mojibake", "a")) == (None, 0.2)


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ({"fil": 0.1}, "no gate 'fil': did you mean 'fill'"),
        ({"price": {"fill": 0.1}}, "no gate 'price': choose from .* fields"),
        ({"fill": 5}, "fill must be a share below 1"),
        ({"fill": "low"}, "not 'low'"),
        ({"fill": float("nan")}, "not nan"),
        ({"numbers": 0.5}, "numbers must be a factor above 1"),
        ({"fields": ["price"]}, "fields must be a table"),
        ({"fields": {"price": 0.1}}, "field 'price' must be a table"),
        ({"fields": {"price": {"items": 0.1}}}, "field 'price' has no gate 'items'"),
        ("fill", "GATES must be a table"),
    ],
)
def test_a_mistake_is_named(values, says):
    with pytest.raises(UserError, match=says):
        GateRules.of(values)
