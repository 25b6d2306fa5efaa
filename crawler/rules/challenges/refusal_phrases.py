"""The words in which sites refuse a visitor, in many languages. All patterns are lower-case."""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# Asks for proof of being a person, or says that the visitor is taken for a program.
HUMAN_CHECK = _any(
    r"\b(?:you(?:'re| are)|i(?:'m| am)|are you) (?:not |really |indeed )?(?:an? )?(?:real )?"
    r"(?:human|robot|bot)\b",
    r"\b(?:you(?:'re| are)|are you) a real (?:person|visitor|user)|\byou aren't a (?:ro)?bot",
    r"\b(?:human|bot|robot|browser|visitor|anti-?bot) (?:verification|check|validation)\b",
    r"\b(?:robot or human|human or (?:ro)?bot|bot or not|(?:press|click) (?:&|and) hold)\b",
    r"\b(?:check|verif|validat|test|inspect)\w* (?:that |if |of )?your (?:browser|connection|device"
    r"|request)\b(?! (?:settings|console|version|and try))",
    r"\byour (?:browser|connection|request) is being (?:check|verifi|validat)ed",
    r"\b(?:site connection is secure|security of your connection|prove your humanity)",
    r"\b(?:unusual|suspicious|automated|abnormal|bot-like) (?:traffic|activity|requests|queries"
    r"|access|behaviou?r)",
    r"\b(?:complete|solve|pass) (?:the|this|a) (?:security check|captcha|challenge below)",
    r"\b(?:think|thinks|thought) you (?:were|are|might be) a (?:ro)?bot|\bbot (?:was )?detected",
    r"\b(?:enter|type) the characters (?:you see|shown|in the)|\bslide to verify",
    r"\b(?:slide|drag) (?:\w+ ){0,3}to (?:complete|solve|fit) the puzzle",
    r"\bclick the button below to continue\b",
    r"\benable (?:javascript|js) and (?:cookies to continue|disable any ad)",
    r"kein (?:roboter|bot)\b|ein mensch sind|sind sie ein (?:mensch|roboter)",
    r"browser wird (?:über|ge)prüft|überprüfung ihres browsers|ungewöhnliche[nr] datenverkehr",
    r"(?:êtes|suis) pas un robot|êtes(?:-vous)? (?:bien )?(?:un )?(?:être )?(?:humain|robot)",
    r"vérifi\w+ (?:de )?votre navigateur|trafic (?:inhabituel|exceptionnel)",
    r"no (?:eres|es|soy) un robot|(?:eres|usted es) (?:un )?(?:ser )?humano|tráfico inusual",
    r"(?:comprobando|verificando) (?:tu|su|o seu|seu) navegador",
    r"não (?:é|sou|és) um rob[ôo]|você é (?:um )?humano",
    r"non (?:sei|sono|essere) un robot|(?:sei|essere) (?:un )?(?:essere )?umano",
    r"(?:verifica|controllo) del (?:tuo )?browser",
    r"geen robot\b|een mens bent|browser wordt gecontroleerd",
    r"(?:inte är|är inte|ikke er|er ikke) en robot|et ole robotti",
    r"nie jeste[śm] robotem|jesteś człowiekiem|sprawdzanie (?:twojej )?przeglądarki",
    r"nej(?:ste|sem) robot|nem (?:vagyok )?robot|nu (?:ești|sunteți|sunt) (?:un )?robot",
    r"robot olmadığını|robot değilim|insan olduğunuzu|tarayıcınız (?:kontrol|doğrulan)",
    r"(?:вы|ви|я) не (?:ро)?бот|(?:вы|ви) (?:человек|людина)|(?:проверка|перевірка) (?:вашего )?"
    r"браузера|проверяем ваш браузер|подозрительн\w+ (?:активност|трафик)|δεν είστε ρομπότ",
    r"bukan robot|anda (?:adalah )?manusia|không phải (?:là )?(?:robot|người máy)",
    r"人机(?:身份)?验证|人機驗證|不是机器人|不是機器人|[您你]是真人|检查您的浏览器|异常流量",
    r"完成(?:安全)?验证|拖动.{0,4}滑块",
    r"ロボットでは(?:ありません|ない)|人間であること|ブラウザー?を確認して",
    r"로봇이 아[닙님닌]|사람인지 확인|브라우저를? 확인",
    r"لست (?:روبوت|برنامج)|أنك إنسان|ربات نیست|אינך רובוט|לא רובוט|रोबोट नहीं|ไม่ใช่(?:หุ่นยนต์|บอท)",
)

# Says that a defence, rather than a missing permission, turned this visitor away.
BLOCKED = _any(
    r"\b(?:you|your (?:ip(?: address)?|request|access|connection|browser|network)|this request"
    r"|the request(?:ed url)?|access)(?: to [\w. ]{1,30}?| from [\w. ]{1,30}?)?"
    r"(?:'ve been| (?:has|have) been| was| were| is| are) (?:temporarily |automatically )?"
    r"(?:blocked|banned|rejected|flagged|blacklisted)",
    r"\byou(?:'ve| have) (?:made|sent) too many requests",
    r"\brequest (?:blocked|rejected|unsuccessful)\b|\bblocked by (?:our|the|a|this) ",
    r"(?:anfrage|zugriff|ip-adresse) wurde (?:blockiert|gesperrt)|(?:avez|a) été bloquée?",
    r"ha sido bloquead[oa]|foi bloquead[oa]|è stat[oa] bloccat[oa]|is geblokkeerd",
    r"(?:запрос|доступ|адрес) (?:был )?заблокирован|(?:请求|访问)(?:已)?被(?:拦截|阻断|阻止)",
    r"ブロックされました|차단되었습니다",
)
# With a reference to quote, this is a firewall's page that does not say so.
NOT_PROCESSED = _any(
    r"\b(?:request|action|visit|page)\b[^.]{0,30}\b(?:(?:could|can) ?n[o']?t|unable to"
    r"|failed to) be \w+",
    r"\b(?:unable to|(?:could|can) ?n[o']?t) (?:process|complete|handle|serve|fulfill?"
    r"|allow) (?:your|this|the) ",
    r"\brequest (?:was |has been |is )?(?:not \w+ed|denied|declined|refused|stopped|terminated)",
    r"anfrage (?:konnte|kann) (?:\w+ )?nicht|anfrage wurde (?:abgelehnt|abgewiesen)",
    r"(?:requête|demande) (?:n'a (?:pas )?pu|ne peut|a été (?:rejetée|refusée))|traiter votre",
    r"(?:solicitud|petición|solicitação|pedido) (?:no|não) |(?:procesar|processar) (?:su|tu|sua"
    r"|a sua|o seu) ",
    r"richiesta non |elaborare la (?:tua )?richiesta|verzoek (?:kon|kan) niet|przetworzyć",
    r"запрос не |обработать (?:ваш )?запрос|无法处理|無法處理|処理できません|처리할 수 없",
)
DEFENCE = _any(
    r"firewall|\bwaf\b|security (?:service|polic|rule|system|solution|reason)|\bddos\b|\bbots?\b",
    r"automat|scrap(?:er|ing)|sicherheit|sécurité|seguridad|segurança|sicurezza|безопасност|防火墙",
)

_WAIT = (
    r"(?:just |wait )?(?:a|one) (?:moment|second|sec|minute)(?: please)?|please (?:wait|stand by)"
    r"|hold (?:on|tight)|hang on|one more step|verifying|checking|bitte warten|einen (?:moment"
    r"|augenblick)(?: bitte)?|un (?:instant|moment[o]?|attimo)|veuillez patienter|(?:por favor )?"
    r"(?:espere|aguarde)(?: por favor)?|um momento|attendere(?: prego)?|even geduld|proszę czekać"
    r"|lütfen bekleyin|(?:пожалуйста )?подождите|один момент|зачекайте|mohon tunggu|请稍[候等后]"
    r"|請稍候|(?:少々|しばらく)お待ちください|잠시만 기다(?:려 ?주세요|리십시오)|يرجى الانتظار"
)
_DENIED = (
    r"access (?:is |to this \w+ (?:is |has been |was ))?(?:denied|blocked|restricted|forbidden)"
    r"|blocked|denied|banned|forbidden|too many requests|rate limit(?:ed| exceeded)"
    r"|request (?:blocked|rejected|denied)|(?:sorry )?you (?:have been|are) blocked"
    r"|zugriff verweigert|accès (?:refusé|bloqué|interdit)|acceso denegado|acesso negado"
    r"|accesso negato|toegang geweigerd|odmowa dostępu|erişim (?:engellendi|reddedildi)"
    r"|доступ (?:запрещ[её]н|ограничен|заборонено)|akses ditolak|访问被拒绝|拒绝访问|访问受限"
    r"|アクセスが拒否されました|접근이 (?:거부|차단)되었습니다|تم رفض الوصول"
)
_CHECKPOINT = (
    r"(?:security|client|connection|ddos|bot|anti-?bot|js|javascript) (?:check|checkpoint|challenge"
    r"|verification|protection)(?: required| in progress)?|verification(?: required| needed)"
    r"|captcha(?: check| required| challenge| verification)?|attention required"
    r"|sicherheits(?:über)?prüfung|(?:vérification|contrôle) de sécurité|verificación de seguridad"
    r"|verificação de segurança|(?:verifica|controllo) di sicurezza|beveiligingscontrole"
    r"|güvenlik kontrolü|проверка безопасности|安全(?:验证|检查|驗證)|セキュリティ(?:チェック|確認)"
    r"|보안 (?:확인|검사)"
)
# These three are everyday phrases, so they count only as a whole clause: see `clauses`.
WAIT = re.compile(_WAIT)
DENIED = re.compile(_DENIED)
CHECKPOINT = re.compile(_CHECKPOINT)

# All that a page says while its script is expected to do the work.
PLACEHOLDER = _any(
    r"javascript|\bjs\b|\bloading\b|\bredirect|please wait|\bmoment\b|enable cookies",
    r"wird geladen|chargement|cargando|carregando|caricamento|загрузка|加载|読み込み|로딩",
)

# Single words that refusals share with honest pages: they support other signs.
VOCABULARY = _any(
    r"\b(?:your (?:browser|request|ip|connection|network|visit|session|device)|verif|secur|protect"
    r"|automat|bots?\b|robot|human|traffic|access\b|block|denied|suspicious|unusual|captcha"
    r"|firewall|abuse|javascript|cookies|vpn|administrator|try again|wait\b)",
    r"zugriff|sicherheit|überprüf|anfrage|accès|sécurité|vérif|navigateur|requête|acceso|acesso",
    r"segur|navegador|solicit|sicurezza|richiesta|toegang|beveilig|dostęp|przeglądar|erişim",
    r"доступ|безопасн|провер|браузер|запрос|访问|安全|验证|浏览器|请求|アクセス|ブラウザ|접근|보안",
)

ADDRESSES_READER = re.compile(r"\byour?\b")

# A missing page, an empty list or an outage: one template for many URLs, and no refusal.
NOTHING_HERE = _any(
    r"\b(?:404|410|not found|no longer|nothing (?:here|found|match)|maintenance|coming soon)\b",
    r"\bno (?:\w+ )?(?:results|matches|items|products|posts|entries|such)\b|\b0 results|is empty",
    r"(?:n't|not|unable to) (?:be )?(?:find|found|exist|match)",
    r"nicht gefunden|keine (?:ergebnisse|treffer)|introuvable|non trouv|aucun résultat|no encontr",
    r"sin resultados|não encontr|niet gevonden|nie znaleziono|не найден",
    r"不存在|未找到|見つかりません",
)

# A headline that discusses its subject, as an article's does.
DISCUSSION = re.compile(
    r"\b(?:how|why(?! (?:have|am|was|did) i\b)|what|guide|tutorial|explained|understanding|notes?"
    r"|tips|fix(?:ing)?|history|review|faq|about|blog|chapter|lyrics|poem)\b"
)

# The number to quote to the site's support.
REFERENCE = re.compile(
    r"\b(?:(?:ray|incident|request|support|event|trace|error|block|case|session|transaction)[ -]?"
    r"(?:id|number|code)|reference(?: id| number| code)?|ref|incident|référence"
    r"|referenz(?:-?id|nummer)?|vorgangs(?:-?id|nummer)|referencia|referência|riferimento"
    r"|referentie(?:nummer)?"
    r"|идентификатор(?: запроса)?)(?: is)?[\s:#.]{1,5}(?=[\w.-]{0,40}\d)[\w.-]{6,}"
)

# Each branch begins with its sign, so that the search can skip to one.
_QUOTED = re.compile(r'"[^"]{1,120}"|“[^”]{1,120}”|«[^»]{1,120}»|\'(?<!\w.)[^"]{1,80}?\'(?!\w)')
_CLAUSE_END = re.compile(r"[|:.,!?…–—·•()，。！、]+| - |\b(?:error )?\d{3}\b")


def plain(text: str) -> str:
    """`text` as the patterns expect it: lower-case, on one line, with one kind of apostrophe."""
    return " ".join(text.lower().replace("’", "'").replace("‘", "'").split())


def unquoted(text: str) -> str:
    """`text` without what it only quotes."""
    return _QUOTED.sub(" ", text)


def clauses(text: str) -> list[str]:
    """The parts between punctuation, so that "Blocked | Shop" differs from "Blocked drains"."""
    return [clause for part in _CLAUSE_END.split(text) if (clause := part.strip())]
