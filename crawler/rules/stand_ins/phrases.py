"""The words of maintenance notices, not-found pages, consent walls and parked domains.

All patterns are lower-case. A notice in another language is known by `detection`'s other signs.
"""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


OUTAGE = _any(
    r"maintenance|upgrading|temporarily (?:unavailable|down|offline|closed)|service unavailable",
    r"(?:site|shop|store|server) is (?:currently )?(?:down|offline|unavailable|being updated)",
    r"database (?:connection|error)|technical (?:difficult|problem|issue)|performing some",
    r"wartung|vorübergehend nicht|temporairement indisponible|mantenimiento|manutenção",
    r"manutenzione",
    r"onderhoud|underhåll|vedlikehold|vedligehold|huolto|konserwac|prace (?:serwisowe|techniczne)",
    r"przerwa techniczna|údržb|karbantart|mentenanț|bakım|συντήρησ|pemeliharaan|bảo trì|ปรับปรุง",
    r"техническ\w+ (?:работ|обслуживан)|технічн\w+ (?:робот|обслуговуван)|временно недоступ",
    r"メンテナンス|维护|維護|점검|صيانة|תחזוקה|रखरखाव",
)
# What a notice adds, and a page about maintenance does not.
LATER = _any(
    r"\b(?:be (?:right )?back|back (?:online |up )?(?:soon|shortly|in a)|(?:come|check) back)\b",
    r"\btry again|\binconvenience|\bpatience|\bcurrently|\btemporar|\bin progress|\bbriefly",
    r"\b(?:under|undergoing|down for|closed for) (?:\w+ )?maintenance|maintenance mode",
    r"establishing",
    r"später|in kürze|gleich (?:wieder|zurück)|bald wieder|derzeit|zurzeit|verständnis|geduld",
    r"plus tard|bientôt|actuellement|en maintenance|más tarde|pronto|en breve|en mantenimiento",
    r"mais tarde|em breve|em manutenção|più tardi|a breve|presto|in manutenzione|\blater\b",
    r"zo terug",
    r"binnenkort|senare|senere|snart|myöhemmin|\bpian\b|później|wkrótce|niedługo|později|brzy",
    r"hamarosan|később|curând|daha sonra|yakında|σύντομα|αργότερα|nanti|segera|quay lại",
    r"позже|скоро|ближайшее время|ведутся|проводятся|пізніше|незабаром|неудобства",
    r"しばらく|メンテナンス中|ご迷惑|ご不便|稍后|稍後|正在|维护中|維護中|잠시 후|점검 ?중|불편",
    r"لاحق|قريب|בקרוב",
)
_NOT_FOUND = (
    r"not found|(?:could ?n[o']t|can(?:no|')t) be found|(?:does ?n[o']t|no longer) exists?"
    r"|nicht gefunden|existiert nicht|gibt es nicht|introuvable|non trouvée|n'existe (?:pas|plus)"
    r"|no encontrada|no existe|não encontrada|não existe|non trovata|non esiste|niet gevonden"
    r"|bestaat niet|hittades inte|finns inte|ikke funnet|ikke fundet|ei löy\w+|nie znaleziono\w*"
    r"|nie została znaleziona|nie istnieje|nenalezena|nem található|nu a fost găsită|bulunamadı"
    r"|δεν βρέθηκε|не найдена|не существует|не знайдено|tidak ditemukan|không tồn tại"
    r"|見つかりません(?:でした)?|存在しません|不存在|未找到|찾을 수 없습니다|غير موجودة|לא נמצא"
)
_PAGE = (
    r"page|url|file|seite|p[aá]gina|sidan?|siden|sivua|stron[ay]|stránka|oldal|sayfa|σελίδα"
    r"|страница|сторінку|halaman|trang|ページ|页面|頁面|网页|페이지|الصفحة|הדף"
)
# A whole clause of the headline.
NOT_FOUND = re.compile(
    rf"(?:(?:\w+ )?(?:{_PAGE})\w? ?(?:\w+ )?)?(?:{_NOT_FOUND})(?: (?:{_PAGE}))?|nothing (?:found"
    rf"|here)"
    r"|(?:error |fehler |erreur |ошибка )?404(?: error)?|找不到(?:页面|頁面|网页)"
    r"|không tìm thấy trang"
)
SAYS_NOT_FOUND = re.compile(
    rf"(?:{_PAGE})[^.!?。]{{0,60}}(?:{_NOT_FOUND})|(?:could ?n[o']t|can(?:no"
    rf"|')t) find (?:\w+ ){{1,2}}page"
)
CONSENT = _any(
    r"cookie|consent|privacy|einwillig|zustimm|datenschutz|consentement|vie privée|confidentialit",
    r"privacidad|consenso|toestemming|samtycke|eväste|prywatno|çerez|согласи|конфиденциал|куки",
    r"クッキー|同意|隐私|隱私|쿠키",
)
BEFORE_YOU_GO_ON = _any(
    r"before you (?:continue|go on|proceed)|to continue|bevor sie (?:fortfahren|weiter)",
    r"avant de continuer",
    r"antes de continuar|prima di continuare|voordat (?:u|je) (?:verder|door)",
)
ACCEPT = _any(
    r"accep|agree|allow|\bok\b|got it|akzept|zustimm|stimme zu|einverstanden|acept|aceit|accett",
    r"akkoord",
    r"godkänn|godta|hyväksy|akcept|zgadzam|souhlas|kabul|приня|соглас|同意|接受|동의",
)
PARKED = _any(
    r"domain(?: name)?(?: [\w.-]+\.\w+)? (?:is |may be |might be |has )?(?:for sale|parked"
    r"|expired)",
    r"(?:buy|purchase) this domain|[\w-]\.[a-z]+ (?:is|may be) for sale|page is parked",
    r"parked (?:free|domain)",
    r"account has been suspended|welcome to nginx|apache2? \w+ default page|future home of",
    r"domain [^.]{0,40}(?:zum verkauf|kaufen|geparkt)|domaine [^.]{0,30}(?:à vendre|en vente)",
    r"dom[ií]nio [^.]{0,30}(?:en venta|a la venta|à venda|in vendita)|domein\w* [^.]{0,30}te koop",
    r"domena [^.]{0,30}na sprzedaż|домен [^.]{0,30}(?:прода[её]тся|припаркован)|域名.{0,10}(?:出售"
    r"|转让)",
    r"ドメイン.{0,15}(?:販売|売却|有効期限)",
)
PARKING_SERVICES = re.compile(rb"sedoparking\.com|parkingcrew\.net|bodis\.com|window\.park\s*=")
# A page at such an address is about the thing, or is the place that others are sent to.
NAMED_AFTER_IT = re.compile(
    r"maint|mant[ei]n|manuten|wartung|onderhoud|outage|downtime|status|40\d|50\d|not.?found|error"
    r"|cookie|consent|privac|datenschutz|gdpr|domain|parking"
)
# Words that a notice's heading and text may share without being about anything else.
OF_ANY_NOTICE = _any(
    r"site|page|store|shop|server|service|system|portal|blog|forum|wiki|content|platform|database",
    r"sorry|oops|error|down|closed|offline|availab|schedul|plan|soon|back|this|that|will|under",
    r"found|request|look|work|progress|moment|please|updat|improv|thank|your|here|with|have",
    r"seite|sind|unser|wird|nicht|siti?o|p[aá]gina|estamos|nuestr|nous|sommes|notre|boutique|tienda",
    r"сайт|страниц|магазин",
)
