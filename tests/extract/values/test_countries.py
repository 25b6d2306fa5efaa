import pycountry
import pytest

from crawler.extract.values.countries import country_code


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("DE", ["de", "DEU", "GERMANY", "Deutschland", "Allemagne", "ドイツ"]),
        ("GB", ["UK", "U.K.", "Scotland", "Royaume-Uni"]),
        ("US", ["U.S.A.", "the United States", "Etats-Unis"]),
        ("CI", ["Cote d’Ivoire", "Ivory Coast"]),
        ("KR", ["South Korea", "Korea, Republic of"]),
        ("KN", ["St. Kitts & Nevis"]),
    ],
)
def test_codes_and_names_give_the_code(code, names):
    assert {country_code(name) for name in names} == {code}


@pytest.mark.parametrize("text", ["Germny", "Congo", "Korea", "EU", "N/A", "n.a.", "No", "", "-"])
def test_nothing_is_guessed(text):
    with pytest.raises(ValueError, match="name"):
        country_code(text)


def test_every_name_in_the_standard_gives_its_own_code():
    wrong = [
        c for c in pycountry.countries if c.name != "Congo" and country_code(c.name) != c.alpha_2
    ]
    assert wrong == []
