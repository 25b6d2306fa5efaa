"""Tells phone numbers from the other groups of digits in a text."""

import re

PHONE = "[phone]"

_MIN_DIGITS, _MAX_DIGITS = 7, 15
_IN_SIGHT = 40
_SPACES = " \xa0\u2009\u202f"
_DASHES = "\u2010\u2011\u2012\u2013"
_PLAINLY = str.maketrans(_SPACES + _DASHES, " " * len(_SPACES) + "-" * len(_DASHES))

# Digits with what stands between those of a phone number. One run may hold several numbers.
_GAP = rf"[{_SPACES}{_DASHES}()./-]"
_RUN = re.compile(rf"[+(0-9](?:{_GAP}{{0,3}}+[0-9]|(?<=\()\+){{6,}}+")
_START = re.compile(r"(?:^|(?<=[ /]))[+(0-9]")
_AREA_IN_BRACKETS = re.compile(r"\(\+?[0-9 ]{1,7}\)")
_GROUP = re.compile(r"[0-9]++")
_INTERNATIONAL = re.compile(r"\(?\+[1-9]|00[1-9][0-9]{0,2}[ -]")
_NATIONAL = re.compile(
    # North America; then, with the trunk prefix 0, France, and most other countries.
    r"(?:1[ .-]?)?(?:\([2-9]\d\d\) ?\d{3}[ .-]?\d{4}|[2-9]\d\d(?:[ -]\d{3}-|\.\d{3}\.)\d{4})(?!\d)"
    r"|0[1-9]([ .-])\d\d(?:\1\d\d){3}(?!\d)"
    r"|(?:\(0[1-9]\d{0,3}\) ?|0[1-9]\d{0,3}(?: ?[/-] ?| ))"
    r"(?:\d{3,4}[ -]\d{3,4}|\d{3}[ -]\d\d[ -]\d\d|\d{6,8})(?!\d)"
)
_TRIPLES = re.compile(r"\d{3} \d{3} \d{3}(?!\d| \d\d \d)")
_DATE = re.compile(
    r"\d{4}([./-])\d\d?\1\d\d?(?!\d)|\d\d?([./-])\d\d?\2\d{4}(?!\d)|\d{4} ?- ?\d{4}$"
)
_CALLED_A_PHONE = re.compile(
    r"(?:\b(?:(?:tele|cell ?)?phone|tel|t[eé]l[eé]?(?:fono?|phone)?|mobile?|fax|whatsapp|hotline"
    r"|call (?:us|me))\b|電話|电话|тел(?:ефон)?)"
    r"(?:\W{1,3}(?:number|no|nr|is|at|on)\b){0,2}[ .:#：]{0,4}\Z",
    re.I,
)
_CALLED_A_CODE = re.compile(
    r"(?:\b(?:isbn(?:-?1[03])?|issn|sku|ean|upc|gtin|mpn|doi|iban|part|item|model|order|invoice"
    r"|serial|ref|version|id)\b(?: (?:number|no)\b)?[ .:#]{0,4}|[$€£¥] ?)\Z",
    re.I,
)
_IN_A_WORD = re.compile(r"[A-Za-z0-9_/=#]\Z|[A-Za-z0-9]-\Z")
_GOES_ON = re.compile(r"(?!x\d|ext)[A-Za-z_%]|[-.,:]\d|-[A-Z]|\s?[€$£]")


def mask_phones(text: str, *, expected: bool = False) -> str:
    """`expected`: the text is known to be about phone numbers, as a field of that name is."""
    return _RUN.sub(lambda run: _masked(run, expected), text)


def _masked(run: re.Match[str], expected: bool) -> str:
    text, start = run.string, run.start()
    before = text[max(start - _IN_SIGHT, 0) : start]
    if _CALLED_A_CODE.search(before):
        return run[0]
    called = expected or _CALLED_A_PHONE.search(before) is not None
    plain, after = run[0].translate(_PLAINLY), text[run.end() : run.end() + 3]
    pieces, done = [], 0
    for found in _START.finditer(plain):
        at = found.start()
        if at < done or (not called and _IN_A_WORD.search(_before(plain, at, done, before))):
            continue
        length = _length(plain[at : at + _IN_SIGHT], called=expected or (called and not at))
        end = at + length
        if length and not _GOES_ON.match((plain[end : end + 3] + after)[:3]):
            pieces += [run[0][done:at], PHONE]
            done = end
        elif plain[at] == "(" and (length := _length(plain[at + 1 : at + _IN_SIGHT], called=False)):
            pieces += [run[0][done : at + 1], PHONE]
            done = at + 1 + length
    return "".join([*pieces, run[0][done:]])


def _before(run: str, at: int, last_end: int, before_run: str) -> str:
    """What a number would touch. A slash may part it from another number, but not from a path."""
    if not at:
        return before_run
    return "" if last_end and at == last_end + 1 else run[at - 1]


def _length(text: str, *, called: bool) -> int:
    """Of the phone number with which the text begins; 0 if there is none."""
    if text.startswith("(") and not _AREA_IN_BRACKETS.match(text):
        return 0
    if _INTERNATIONAL.match(text) and (length := _international(text)):
        return length
    national = _NATIONAL.match(text)
    if national and sum(map(str.isdigit, national[0])) >= 9 and not _TRIPLES.match(text):
        return national.end()
    return next(iter(_ends(text)), 0) if called and not _DATE.match(text) else 0


def _ends(text: str) -> list[int]:
    """Where a number could end, the furthest first."""
    ends, digits = [], 0
    for group in _GROUP.finditer(text):
        digits += len(group[0])
        if _MIN_DIGITS <= digits <= _MAX_DIGITS:
            ends.append(group.end())
    return ends[::-1]


def _international(text: str) -> int:
    """Each country's own lengths say where the number ends, and a year or a price begins."""
    import phonenumbers

    possible = 0
    for end in _ends(text):
        written = text[:end]
        try:
            number = phonenumbers.parse("+" + written.lstrip("(+").removeprefix("00"))
        except phonenumbers.NumberParseException:
            continue
        # A signed decimal, such as a latitude.
        if written.count(".") == 1 and written[1:].replace(".", "").isdigit() and end < 13:
            continue
        if phonenumbers.is_valid_number(number):
            return end
        reason = phonenumbers.is_possible_number_with_reason(number)
        if reason == phonenumbers.ValidationResult.IS_POSSIBLE and not text.startswith("0"):
            possible = possible or end
    return possible
