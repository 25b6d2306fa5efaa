"""Made-up threads, in the markup of common forum engines. JUNK marks what is not content."""

TITLE = "Kettle trips the fuse"
MENU = "".join(f"<li><a href=/f{n}>JUNK board {n}</a></li>" for n in range(8))
OG = "<meta property=og:type content=article>"

# The head, the page around {posts}, and one post around its {text}.
ENGINES = {
    "phpBB": (
        "",
        """<body id=phpbb class="nojs section-viewtopic"><div id=wrap><div id=page-header>
        <div class=headerbar role=banner><h1>JUNK forum</h1></div><div class=navbar role=navigation>
        <ul>{menu}</ul></div></div><div id=page-body class=page-body role=main>
        <h2 class=topic-title><a href=./viewtopic.php?t=1>{title}</a></h2>
        <div class=pagination>JUNK page 1</div>{posts}</div><div id=page-footer>JUNK</div></div>""",
        """<div id=p{n} class="post has-profile bg{n}"><div class=inner><dl class=postprofile>
        <dt><a href=/u{n}>user{n}</a><dd>JUNK posts: 4</dl><div class=postbody><h3>
        <a href="#p{n}">Re: {title}</a></h3>
        <ul class=post-buttons><li><a href=/q>JUNK quote</a></ul>
        <p class=author>by user{n}</p><div class=content>{text}</div>
        <div class=signature>JUNK motto</div></div></div></div>""",
    ),
    "XenForo": (
        OG,
        """<div class=p-pageWrapper><header class=p-header>JUNK</header><nav><ul>{menu}</ul></nav>
        <div class=p-body><div class=p-body-header><h1 class=p-title-value>{title}</h1></div>
        <div class="p-body-main p-body-main--withSidebar"><div class=p-body-content>
        <div class="block block--messages">{posts}</div></div><div class=p-body-sidebar>JUNK</div>
        </div></div><footer class=p-footer>JUNK</footer></div>""",
        """<article class="message message--post js-post"><div class=message-inner>
        <div class="message-cell message-cell--user"><section class=message-user>
        <h4 class=message-name><a href=/u{n}>user{n}</a></h4><div class=message-userExtras>JUNK
        </div></section></div><div class=message-main><div class=message-content>
        <article class=message-body><div class=bbWrapper>{text}</div></article>
        <aside class=message-signature>JUNK</aside></div><footer>JUNK</footer></div></div>
        </article>""",
    ),
    "Discourse": (
        OG,
        """<body class=crawler><header><a href=/>JUNK</a></header><div id=main-outlet role=main>
        <div id=topic-title><h1><a href=/t/1>{title}</a></h1></div>
        <div itemscope itemtype=http://schema.org/DiscussionForumPosting>{posts}</div></div>
        <footer><nav><ul>{menu}</ul></nav></footer>""",
        """<div id=post_{n} class="topic-body crawler-post" itemprop=comment>
        <div class=crawler-post-meta><span class=creator><a href=/u{n}>user{n}</a></span></div>
        <div class=post itemprop=text><p>{text}</p></div></div>""",
    ),
    "vBulletin": (
        OG,
        """<div class=above_body><div id=navbar><ul>{menu}</ul></div></div><div class=body_wrapper>
        <div id=pagetitle><h1>{title}</h1></div><div id=postlist><ol id=posts>{posts}</ol></div>
        <div id=footer>JUNK</div></div>""",
        """<li class="postbitlegacy postbitim postcontainer" id=post_{n}><div class=postdetails>
        <div class=userinfo>JUNK joined</div><div class=postbody><div class=content>
        <div id=post_message_{n}><blockquote class="postcontent restore">{text}</blockquote></div>
        </div><blockquote class="signature restore">JUNK</blockquote></div></div></li>""",
    ),
    "Invision": (
        OG,
        """<body data-pagemodule=forums><nav><ul>{menu}</ul></nav><main id=ipsLayout_body>
        <div class=ipsPageHeader><h1>{title}</h1></div><div id=comments class=cTopic>
        <form action=/mod>{posts}</form></div></main><footer>JUNK</footer>""",
        """<article id=elComment_{n} class="cPost ipsBox ipsComment"><aside class=ipsComment_author>
        JUNK</aside><div class=ipsComment_content><div class=cPost_contentWrap>
        <div data-role=commentContent><p>{text}</p></div></div></div></article>""",
    ),
    "Vanilla": (
        OG,
        """<body class="Vanilla Discussion"><div id=Head class=SiteMenu><ul>{menu}</ul></div>
        <div id=Content><h1>{title}</h1><ul class="MessageList Comments">{posts}</ul></div>""",
        """<li class="Item ItemComment"><div class=Comment><div class=Item-Body>
        <div class="Message userContent">{text}</div></div></div></li>""",
    ),
    "SMF": (
        "",
        """<div id=header><h1>JUNK</h1><div id=main_menu><ul>{menu}</ul></div></div>
        <div id=content_section><h3 class=catbg>{title}</h3><div id=forumposts>
        <form id=quickModForm>{posts}</form></div></div><div id=footer_section>JUNK</div>""",
        """<div class=windowbg><div class=post_wrapper><div class=poster><h4><a href=/u>user{n}</a>
        </h4></div><div class=postarea><div class=post><div class=inner id=msg_{n}>{text}</div>
        </div></div><div class=signature>JUNK</div></div></div>""",
    ),
    "bbPress": (
        OG,
        """<body class="topic bbpress"><nav><ul>{menu}</ul></nav><article class="topic hentry">
        <header class=entry-header><h1>{title}</h1></header><div class=entry-content>
        <div id=bbpress-forums><ul class="forums bbp-replies"><li class=bbp-body>{posts}</ul></div>
        </div></article><footer>JUNK</footer>""",
        """<div class=bbp-reply-header>#{n}</div>
        <div class="loop-item-{n} post-{n} reply type-reply">
        <div class=bbp-reply-author><a href=/u>user{n}</a></div>
        <div class=bbp-reply-content><p>{text}</p></div></div>""",
    ),
    "questions and answers": (
        "",
        """<header><ul>{menu}</ul></header><div id=content><div id=question-header><h1>
        <a href=/q/1>{title}</a></h1></div><div id=mainbar>{posts}</div><div id=sidebar>JUNK</div>
        </div>""",
        """<div class=answer><div class=post-layout><div class="s-prose js-post-body"><p>{text}</p>
        </div><div class=post-menu>JUNK share</div></div></div>""",
    ),
    "nested comments": (
        "",
        """<div class=menu><ul>{menu}</ul></div><h1>{title}</h1><table class=comment-tree>{posts}
        </table>""",
        """<tr class=athing><td><table><tr><td class=ind></td><td class=default><div>
        <a href=/u>user{n}</a></div><div class=comment><div class=commtext>{text}</div></div>
        </td></tr></table></td></tr>""",
    ),
    "comments under an article's type": (
        OG,
        """<nav><ul>{menu}</ul></nav><main><h1>{title}</h1>
        <div class=comments>{posts}</div></main>""",
        """<div class=comment><a href=/u>user{n}</a>
        <div class=comment-body><p>{text}</p></div></div>""",
    ),
    "MyBB": (
        "",
        """<div class=navigate_section>{menu}</div><h2>{title}</h2><div id=posts>{posts}</div>""",
        """<div class=post><div class=author_information><a href=/u>user{n}</a><br>JUNK rank</div>
        <div class=author_statistics>JUNK posts: 12</div><div class=post_body>{text}</div></div>""",
    ),
    "no names at all": (
        "",
        """<div><a href=/>JUNK home</a> | <a href=/f>JUNK boards</a></div>
        <h2>{title}</h2>{posts}""",
        """<table><tr><td><b>user{n}</b><br>Member</td><td>{text}</td></tr></table>""",
    ),
}


def thread(engine, texts):
    head, around, post = ENGINES[engine]
    posts = "".join(post.format(n=n, text=text, title=TITLE) for n, text in enumerate(texts))
    return f"<title>{TITLE} - Home repair</title>{head}" + around.format(
        menu=MENU, title=TITLE, posts=posts
    )
