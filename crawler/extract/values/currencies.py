"""ISO 4217 currencies: their codes, their minor units and the signs that shops write for them."""

import re
from dataclasses import dataclass
from functools import cache

# Withdrawn lately, and still found on pages and in archives.
_WITHDRAWN = {"ANG", "BGN", "CUC", "HRK", "SLL", "ZWL"}
_NOT_MONEY = {"XTS", "XXX"}

# Codes that are also words or common abbreviations, as in "TOP 10" and "1 CUP".
_WORDS = "ALL AMD BAM BOB BSD CHE COP CUP GEL MAD MOP NAD PEN SOS TOP TRY"

_NO_MINOR_UNIT = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF"
# These have a minor unit in law, but one too small to be priced in.
_MINOR_UNIT_UNUSED = "AMD COP HUF IDR IQD IRR KHR KZT LAK LBP MGA MMK MNT PKR SYP TWD TZS UZS"
_THOUSANDTHS = "BHD JOD KWD LYD OMR TND"
_DECIMAL_POINT = (
    "AED AUD BDT CAD CHF CNY DOP EGP GBP GHS GTQ HKD ILS INR KES LKR MXN MYR NGN NPR NZD PEN PHP "
    "QAR SAR SGD THB USD ZAR"
)
_DECIMAL_COMMA = "ARS BAM BGN BRL BYN CZK DKK EUR HRK MKD NOK PLN RON RSD RUB SEK TRY UAH UYU"

_DOLLARS = (
    "ARS AUD BBD BMD BND BRL BSD BZD CAD CLP COP CUC CUP CVE DOP FJD GYD HKD JMD KYD LRD MOP MXN "
    "NAD NIO NZD SBD SGD SRD TOP TTD TWD USD UYU WST XCD ZWG ZWL"
)
_RIALS = "IRR OMR QAR SAR YER"
_FRANCS = "BIF CDF CHF DJF GNF KMF RWF XAF XOF XPF"

# What signs can mean. "!" marks the meaning that holds unless the site declares another of them.
_SIGNS = {
    _DOLLARS: "$ dollar dollars",
    "ARS CLP COP CUP DOP MXN PHP UYU": "peso pesos",
    "GBP! EGP FKP GIP LBP SDG SHP SSP SYP": "£",
    "GBP EGP FKP GIP LBP SDG SHP SSP SYP TRY": "₤ pound pounds",
    "DKK ISK NOK SEK": "kr kroner kronor",
    "CNY JPY": "¥",
    "CNY HKD MOP TWD": "元",
    "INR LKR MUR NPR PKR SCR": "Rs ₨ rupee rupees",
    "KRW! KPW": "₩ 원",
    "CAD NIO": "C$",
    "RUB! BYN": "руб рублей рубля рубль",
    "BYN RUB": "р",
    "BYN ETB": "Br",
    "RON! MDL": "lei",
    "AED MAD": "درهم Dh Dhs",
    "BHD DZD IQD JOD KWD LYD RSD TND": "دينار dinar din",
    "XAF XOF": "CFA FCFA",
    "BOB VED VES": "Bs",
    "ANG AWG XCG": "ƒ",
    _RIALS: "﷼ ریال ريال",
    _FRANCS: "₣ Fr franc francs",
    # A toman is ten rials and has no code, so it means no currency that could be stored.
    "": "تومان toman",
    "AED": "د.إ",
    "AMD": "֏",
    "ARS": "AR$",
    "AUD": "A$ AU$",
    "AZN": "₼",
    "BDT": "৳ Tk",
    "BGN": "лв",
    "BHD": "د.ب BD",
    "BRL": "R$ reais",
    "CAD": "CA$ CDN$ CAN$",
    "CHF": "SFr",
    "CLP": "CL$",
    "CNY": "CN¥ RMB yuan 人民币",
    "COP": "COL$",
    "CRC": "₡",
    "CZK": "Kč",
    "DKK": "Dkr",
    "DOP": "RD$",
    "DZD": "د.ج",
    "EGP": "E£ ج.م جنيه",
    "EUR": "€ euro euros евро",
    "GEL": "₾",
    "GHS": "₵ GH₵",
    "HKD": "HK$",
    "HRK": "kn",
    "HUF": "Ft",
    "IDR": "Rp",
    "ILS": '₪ NIS ש"ח ש״ח',
    "INR": "₹",
    "IQD": "د.ع ع.د",
    "JMD": "J$",
    "JOD": "د.أ JD",
    "JPY": "円 JP¥ yen",
    "KES": "KSh",
    "KHR": "៛",
    "KWD": "د.ك KD",
    "KZT": "₸ тг тенге",
    "LAK": "₭",
    "MAD": "د.م",
    "MKD": "ден",
    "MNT": "₮",
    "MXN": "MX$ Mex$",
    "MYR": "RM",
    "NGN": "₦",
    "NOK": "Nkr",
    "NZD": "NZ$",
    "OMR": "ر.ع",
    "PAB": "B/.",
    "PEN": "S/ S/.",
    "PHP": "₱",
    "PLN": "zł zl",
    "PYG": "₲",
    "QAR": "ر.ق",
    "RSD": "дин",
    "RUB": "₽",
    "SAR": "ر.س",
    "SEK": "Skr",
    "SGD": "S$ SG$",
    "THB": "฿ บาท baht",
    "TND": "د.ت DT",
    "TRY": "₺ TL",
    "TTD": "TT$",
    "TWD": "NT$",
    "UAH": "₴ грн",
    "USD": "US$ U$S $US U.S.",
    "UYU": "$U",
    "VND": "₫ đ VNĐ",
    "ZAR": "R",
}
# In lower case these are units and ordinary letters.
_ONLY_AS_WRITTEN = {"BD", "DT", "Ft", "JD", "R"}
_LETTER = "A-Za-zÀ-ÖØ-öø-ɏЀ-ӿא-תء-ي"
_OTHER_SIGNS = "¤\u20a0-\u20c1"


@dataclass(frozen=True)
class Sign:
    """A currency sign or code in a text."""

    text: str
    start: int
    end: int
    codes: frozenset[str]
    usual: str | None
    # Whether it may be an ordinary word, so that it counts only beside a number.
    wordlike: bool


def currency_code(text: str) -> str:
    """The ISO 4217 code in upper case; ValueError if it is none."""
    code = text.strip().upper()
    if code not in _codes():
        raise ValueError(f"{text[:40]!r} is not an ISO 4217 currency code, such as 'EUR' or 'USD'")
    return code


def is_also_a_word(text: str) -> bool:
    return text in _WORDS.split()


def has_thousandths(code: str) -> bool:
    return code in _THOUSANDTHS


def is_priced_whole(code: str) -> bool:
    """Whether prices in this currency have no fractions to speak of."""
    return code in _NO_MINOR_UNIT or code in _MINOR_UNIT_UNUSED


def usual_decimal_separator(code: str) -> str | None:
    return "." if code in _DECIMAL_POINT else "," if code in _DECIMAL_COMMA else None


def find_signs(text: str) -> list[Sign]:
    signs = []
    for found in _pattern().finditer(text):
        written = found[0]
        meanings = _meanings().get(written.lower())
        code = written.upper()
        if meanings is not None:
            codes = frozenset(meaning.rstrip("!") for meaning in meanings)
            usual = next((m[:3] for m in meanings if len(codes) == 1 or m.endswith("!")), None)
            wordlike = written[0].isalpha() and written[-1].isalpha()
        elif code in _codes():
            if code in _WORDS and not written.isupper():
                continue
            codes, usual = frozenset([code]), code
            wordlike = code in _WORDS or not written.isupper()
        elif written.isalpha():
            continue
        else:
            codes, usual, wordlike = frozenset(), None, False
        signs.append(Sign(written, found.start(), found.end(), codes, usual, wordlike))
    return signs


@cache
def _codes() -> frozenset[str]:
    import pycountry  # Takes a tenth of a second, which most crawls need not spend.

    current = {currency.alpha_3 for currency in pycountry.currencies}
    return frozenset((current | _WITHDRAWN) - _NOT_MONEY)


@cache
def _meanings() -> dict[str, list[str]]:
    table = {s.lower(): codes.split() for codes, signs in _SIGNS.items() for s in signs.split()}
    spaced = {f"{s[:2]} $": codes for s, codes in table.items() if re.fullmatch(r"\w\w\$", s)}
    return table | spaced


@cache
def _pattern() -> re.Pattern[str]:
    exact = {sign.lower(): sign for sign in _ONLY_AS_WRITTEN}
    choices = []
    for sign in sorted(_meanings(), key=len, reverse=True):
        body = f"(?-i:{exact[sign]})" if sign in exact else re.escape(sign)
        before = f"(?<![{_LETTER}])" if re.match(f"[{_LETTER}]", sign[0]) else ""
        after = f"(?![{_LETTER}])" if re.match(f"[{_LETTER}]", sign[-1]) else ""
        choices.append(before + body + after)
    choices += [rf"(?<![{_LETTER}])[A-Z]{{3}}(?![{_LETTER}])", f"[{_OTHER_SIGNS}]"]
    return re.compile("|".join(choices), re.I)
