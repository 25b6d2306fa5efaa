"""The months by name in the main European languages."""

import re
import unicodedata
from functools import cache

# January to December, with "/" between the forms of one month.
_MONTHS = {
    "en": "january february march april may june july august september october november december",
    "cs": "leden/ledna únor/února březen/března duben/dubna květen/května červen/června "
    "červenec/července srpen/srpna září říjen/října listopad/listopadu prosinec/prosince",
    "da": "januar februar marts april maj juni juli august september oktober november december",
    "de": "januar/jänner februar/feber märz/maerz/mrz april mai juni juli august september "
    "oktober november dezember",
    "el": "ιανουαρίου φεβρουαρίου μαρτίου απριλίου μαΐου ιουνίου ιουλίου αυγούστου σεπτεμβρίου "
    "οκτωβρίου νοεμβρίου δεκεμβρίου",
    "es": "enero febrero marzo abril mayo junio julio agosto septiembre/setiembre octubre "
    "noviembre diciembre",
    "fi": "tammikuuta helmikuuta maaliskuuta huhtikuuta toukokuuta kesäkuuta heinäkuuta elokuuta "
    "syyskuuta lokakuuta marraskuuta joulukuuta",
    "fr": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "hr": "siječanj/siječnja veljača/veljače ožujak/ožujka travanj/travnja svibanj/svibnja "
    "lipanj/lipnja srpanj/srpnja kolovoza rujan/rujna listopad/listopada studeni/studenoga "
    "prosinac/prosinca",
    "hu": "január február március április május június július augusztus szeptember október "
    "november december",
    "it": "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre "
    "dicembre",
    "nl": "januari februari maart/mrt april mei juni juli augustus september oktober november "
    "december",
    "no": "januar februar mars april mai juni juli august september oktober november desember",
    "pl": "styczeń/stycznia luty/lutego marzec/marca kwiecień/kwietnia maj/maja czerwiec/czerwca "
    "lipiec/lipca sierpień/sierpnia wrzesień/września październik/października "
    "listopad/listopada grudzień/grudnia",
    "pt": "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro "
    "dezembro",
    "ro": "ianuarie februarie martie aprilie mai iunie iulie august septembrie octombrie "
    "noiembrie decembrie",
    "ru": "январь/января февраль/февраля март/марта апрель/апреля май/мая июнь/июня июль/июля "
    "август/августа сентябрь/сентября октябрь/октября ноябрь/ноября декабрь/декабря",
    "sv": "januari februari mars april maj juni juli augusti september oktober november december",
    "tr": "ocak şubat mart nisan mayıs haziran temmuz ağustos eylül ekim kasım aralık",
    "uk": "січня лютого березня квітня травня червня липня серпня вересня жовтня листопада грудня",
}


def folded(text: str) -> str:
    """In lower case and without accents, which sites often leave out."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).replace("ı", "i")


def months_named(word: str, language: str | None) -> set[int]:
    """What a folded name or abbreviation may mean: listopad is November, or in Croatia October."""
    own = re.split("[-_]", (language or "").lower())[0]
    for languages in ([own] if own in _MONTHS else [], ["en"], list(_MONTHS)):
        for whole in (True, False):
            if months := {m for each in languages for m in _table(each, whole).get(word, ())}:
                return months
    return set()


@cache
def month_words() -> frozenset[str]:
    """Every name, and its first three or four letters, with and without accents."""
    names = " ".join(_MONTHS.values())
    forms = re.split("[ /]", f"{names} {folded(names)}")
    return frozenset(form[:length] for form in forms for length in (3, 4, None))


@cache
def _table(language: str, whole: bool) -> dict[str, set[int]]:
    table: dict[str, set[int]] = {}
    for month, forms in enumerate(folded(_MONTHS[language]).split(), 1):
        for form in forms.split("/"):
            for length in [len(form)] if whole else range(3, len(form)):
                table.setdefault(form[:length], set()).add(month)
    return table
