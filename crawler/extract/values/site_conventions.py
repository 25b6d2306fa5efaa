"""What is known of a page beside its content: its address, and how its site writes values."""

import re
from dataclasses import dataclass

from crawler.extract.values.currencies import currency_code
from crawler.extract.values.dates import ORDERS


@dataclass(frozen=True)
class Site:
    url: str
    base_url: str | None = None
    currency: str | None = None
    decimal_separator: str | None = None
    date_order: str | None = None
    language: str | None = None

    def __post_init__(self) -> None:
        if self.currency is not None:
            currency_code(self.currency)
        if self.decimal_separator not in (None, ".", ","):
            raise ValueError(f"decimal_separator is '.' or ',', not {self.decimal_separator!r}")
        if self.date_order not in (None, *ORDERS):
            raise ValueError(f"date_order is 'DMY', 'MDY' or 'YMD', not {self.date_order!r}")
        if self.language is not None and not re.fullmatch(
            r"(?i)[a-z]{2,3}([-_]\w+)*", self.language
        ):
            raise ValueError(f"language is a code such as 'de' or 'pt-BR', not {self.language!r}")
