"""Invented challenges from no listed vendor, and honest pages that resemble challenges."""


def html(title, body, head=""):
    return (
        f'<!doctype html><html><head><meta charset="utf-8"><title>{title}</title>'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">{head}</head>'
        f"<body>{body}</body></html>"
    )


def script(code):
    return f"<script>{code}</script>"


STYLE = "<style>" + ".box{margin:0 auto;color:#333}" * 1200 + "</style>"
NAV = "<nav>" + "".join(f"<a href=/{n}>Section {n}</a> " for n in range(8)) + "</nav>"
STORY = (
    "<p>The ferry leaves the north quay at seven and crosses the sound in forty minutes. "
    "In winter the last boat returns before dusk, so walkers should set out early.</p>"
)
ANALYTICS = '<script async src="https://stats.test/analytics.js"></script>' + script(
    "window.dataLayer=[];gtag('config','G-1')"
)
CAPTCHA = '<div class=g-recaptcha data-sitekey=k></div><script src="/recaptcha/api.js"></script>'
COOKIE = script("document.cookie='pass='+(17*31);location.reload()")
WORK = script(
    "let nonce=0;(async()=>{while(!ok(await crypto.subtle.digest('SHA-256',seed+nonce)))nonce++})()"
)
TOKEN_FORM = "<form method=post action=/go><input type=hidden name=t value=9f3></form>"
NEEDS_JS = "<noscript>You need to enable JavaScript to run this app.</noscript>"

CHALLENGES = {
    "a cookie and a reload": html("", COOKIE),
    "a cookie, padded to 36 KB": html("Shop", "<div class=box></div>" + COOKIE, STYLE),
    "a cookie in an unlisted language": html("Subiri", "<h1>Tafadhali subiri kidogo</h1>" + COOKIE),
    "a cookie behind a mount": html("Shop", "<div id=app></div>" + COOKIE),
    "a cookie and a refresh": html(
        "Shop", "<p>Hi" + script("document.cookie='a=1'"), "<meta http-equiv=refresh content=1>"
    ),
    "proof of work": html("Gate", "<h1>Weighing your soul</h1><progress></progress>" + WORK),
    "a form that submits itself": html("", TOKEN_FORM + script("document.forms[0].submit()")),
    "a form submitted on load": f"<body onload='document.forms[0].submit()'>{TOKEN_FORM}{STYLE}",
    "a button alone": html("Shop", TOKEN_FORM.replace("</", "<button>Continue</button></")),
    "an opaque script": html("a.test", '<script src="/x9/Qk3f.js"></script>'),
    "a large opaque script": html("", script("var a='" + "Zm9v" * 9000 + "';run(a)")),
    "a spinner": html("Loading", "<img src=/a.gif><p>Loading…</p><script src=/k/9.js></script>"),
    "a script it needs": html(
        "Shop", "<p>Please enable JavaScript.</p><script src=/9.js></script>"
    ),
    "a gate's script": html("Shop", "<div id=root></div><script src=/guard/challenge.js></script>"),
    "an obfuscated script": html("Shop", script("var _0x1f3a=['a'];eval(atob(_0x1f3a[0]))")),
    "a captcha alone": html("Shop", f"<h1>Shop</h1><form>{CAPTCHA}</form>"),
    "a picture captcha": html("Shop", "<form><img src=/captcha.png><input name=answer></form>"),
    "a branded check": html("Shop", f"{NAV}<h1>Are you a robot?</h1>{CAPTCHA}"),
    "a branded check with a search box": html(
        "Shop", f"{NAV}<input name=q><h1>Please verify you are a human</h1>{CAPTCHA}"
    ),
    "a check under the shop's name": html(
        "Shop", f"{NAV}<h1>Shop</h1><p>Confirm that you are not a robot.</p>{CAPTCHA}"
    ),
    "a check that says why": html("Shop", "<h1>Why this page? Verify you are human</h1>" + COOKIE),
    "a frame": html("", "<iframe src='https://gate.test/captcha/?c=1'></iframe>"),
    "German": html("Sicherheitsprüfung", "<p>Bitte bestätigen Sie, dass Sie kein Roboter sind."),
    "French": html("Boutique", "<h1>Vérification de votre navigateur</h1><p>Merci.</p>"),
    "Russian": html("Магазин", "<h1>Подтвердите, что вы не робот</h1>"),
    "Chinese": html("安全验证", "<p>请完成安全验证后继续访问</p>"),
    "Japanese": html("確認", "<h2>ロボットではないことを確認してください</h2>"),
    "a firewall": html(
        "Shop",
        "<h1>Sorry</h1><p>Your request was blocked by the site's firewall. If that seems wrong, "
        "write to us and quote Incident ID: 77f3a90c12.</p>",
    ),
}

# Under an error status these would be plain error pages.
CHALLENGES_IF_SUCCESSFUL = {
    "nothing": "",
    "white space": "\n \n",
    "an empty document": "<html><head></head><body></body></html>",
    "one word": "blocked",
    "a plea": "<html><body><p>Please wait</p></body></html>",
    "a plea in a sentence": "<html><body>Please wait while we look at your visit</body></html>",
    "a plea with a title": "<title>Please wait...</title><p>Please wait...</p>",
    "a denial": html("Access Denied", "<h1>Access Denied</h1>", STYLE),
    "a rate limit": html("Shop", "<h1>Too many requests</h1><p>Try again later.</p>", STYLE),
    "a Spanish denial": html("Acceso denegado", "<h1>Acceso denegado</h1>", STYLE),
}

PAGES = {
    "a title": "<title>Page 1</title>",
    "a heading": "<h1>Hello</h1>",
    "a link": "<a href=/2>next</a>",
    "a sentence": "<p>The ferry is late.</p>",
    "a price": "<div class=price>12.50</div>",
    "a tiny page with a script": "<title>Mug</title><h1>Mug</h1><p>£4</p><script>x=1</script>",
    "a refresh stub": "<meta http-equiv=refresh content='0;url=/new'>",
    "a polite stub": html("Please wait", "", "<meta http-equiv=refresh content='0;url=/new'>"),
    "a script stub": html("Redirecting", script("location.replace('/new')")),
    "a frameset": "<title>Old</title><frameset><frame src=a.html></frameset>",
    "a picture": html("", "<img src=/photos/7.jpg>" + ANALYTICS),
    "a gallery": html("Gallery", "<img src=1.jpg><img src=2.jpg><script src=/box.js></script>"),
    "a video": html("Clip", "<video src=a.mp4></video><script src=/player.js></script>"),
    "a game": html("Game", "<canvas></canvas><script src=/g.js></script>"),
    "analytics": html("Hours", "<p>Open daily.</p>" + ANALYTICS),
    "a login": html("Sign in", f"<form><input name=u><input type=password>{CAPTCHA}</form>"),
    "a contact form": html(
        "Contact",
        f"<h1>Contact</h1><form><textarea></textarea>Verify you are human{CAPTCHA}</form>",
    ),
    "a form whose only heading is its captcha's": html(
        "Sign up", f"<form><input type=email name=e><h3>Are you human?</h3>{CAPTCHA}</form>"
    ),
    "a search box": html("Search", "<form><input name=q></form><script src=/s.js></script>"),
    "a postcode box": html("Stores", "<form><input name=postcode><input type=hidden></form>"),
    "a basket button": html("Mug", f"<h1>Mug</h1><p>£4</p>{TOKEN_FORM}"),
    "a short post with a captcha": html("Ferry", f"<h1>Ferry</h1>{STORY}{CAPTCHA}"),
    "a consent banner": html(
        "Ferry", STORY + script("function accept(){document.cookie='ok=1';location.reload()}")
    ),
    "a hash tool": html("Hash", "<textarea></textarea>" + WORK),
    "blocked drains": html("Blocked drains", "<h1>Blocked drains</h1><p>Call us today.</p>"),
    "a film": html("Forbidden Planet", "<h1>Forbidden Planet</h1><p>1956.</p>" + ANALYTICS),
    "a poem": html("Just a moment", f"{NAV}<h1>Just a moment</h1>{STORY}"),
    "a novel": html("Are you human?", f"{NAV}<h1>Are you human?</h1>{STORY * 3}{ANALYTICS}"),
    "an airport": html("Security check", f"<h1>Security check</h1>{STORY}"),
    "a short course": html("JavaScript", "<h1>JavaScript basics</h1><script src=/a.js></script>"),
    "an article that quotes markers": html(
        "Bot walls",
        '<h1>Bot walls</h1><p>They say "Checking your browser" or "you have been blocked", and set '
        "<code>window._cf_chl_opt</code>, <code>px-captcha</code> or gokuProps.</p>"
        "<pre>&lt;div id=px-captcha&gt; Incapsula incident ID: 123456-789</pre>" + ANALYTICS,
    ),
    "an article on checks": html(
        "Why sites ask if you are human", "<p>Unusual traffic makes them check your browser.</p>"
    ),
    "a soft 404": html("Not found", "<h1>Sorry, we can't find that page</h1>" + ANALYTICS),
}

SHELLS = {
    "React": html("Shop", f"{NEEDS_JS}<div id=root></div><script src=/static/js/m.js></script>"),
    "Vite": html("", "<div id=app></div><script type=module src=/assets/index-9f.js></script>"),
    "Angular": html("Shop", "<shop-root>Loading...</shop-root><script src=main.js></script>"),
    "tiny": "<div id=root></div><script src=/b.js></script>",
    "its own mount": html("Shop", "<div id=stage></div><script src=/js/bundle.js></script>"),
    "an untitled mount": html("", "<div id=main></div><script src=/js/app.4f2a.js></script>"),
    "a wait": html("Shop", "<div id=app>Please wait…</div><script src=/app.js></script>"),
    "a sensor": html(
        "Shop",
        "<div id=root></div><script src=/app.js></script><script src=/recaptcha/api.js></script>"
        "<script src='/_Incapsula_Resource?S=1'></script>" + COOKIE,
    ),
    "inline data": html("Shop", "<div id=l></div>" + script("l.innerHTML=[1,2].join('<br>')")),
}

ERROR_PAGES = {
    "nginx": "<title>403 Forbidden</title><center><h1>403 Forbidden</h1></center><hr>nginx",
    "Apache": html("Forbidden", "<h1>Forbidden</h1><p>You may not access this resource.</p>"),
    "empty": "",
    "a site's own": html("Access denied", f"{NAV}<h1>Access denied</h1>Members only.{ANALYTICS}"),
    "a request id": html("Error", "<h1>Access denied</h1><p>Request ID: 7f3a90c12e</p>"),
    "a rate limit": html("Too Many Requests", "<h1>Too many requests</h1><p>Please wait.</p>"),
    "maintenance": html(
        "Back soon", "<h1>Please wait</h1>" + script("setTimeout(()=>location.reload(),9000)")
    ),
    "an origin that is down": html(
        "a.test | 522: Connection timed out",
        "<div id=cf-error-details><h1>Connection timed out, error code 522</h1>"
        "Browser working. Cloudflare Ray ID: 8a1b2c3d4e5f6071</div>",
    ),
    "a redirect": html("Moved", "<h1>Moved</h1><a href=/new>here</a>"),
    "an app": SHELLS["React"],
}
