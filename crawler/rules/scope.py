"""Decides which URLs belong to a walk, and which of them are spelt like files.

A walk's scope is a folder, written as a URL that ends in a slash. The scope of a sitemap or a feed
that the user listed is no folder: it is the entries of that file.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from crawler.urls.normalization import Parts, host_of, origin_of, split, split_origin
from crawler.urls.public_suffixes import source_of

ENTRIES = "#entries"
"""Follows the URL of a sitemap or a feed, to make a scope of it."""

_FRONT_PAGES = frozenset(
    {"default", "home", "homepage", "index", "main", "main_page", "start", "welcome"}
)
_FRONT = re.compile(r"(?:[a-z]{2}(?:[-_][a-z]{2})?(?:/|$))?(?:(?:index|home|default)(?:\.\w+)?/?)?")
_PAGE_EXTENSIONS = frozenset(
    {
        "action",
        "asp",
        "aspx",
        "cfm",
        "cgi",
        "do",
        "htm",
        "html",
        "jsp",
        "php",
        "pl",
        "shtml",
        "xhtml",
    }
)
# Endings that servers also give to scripts (.pl, .py, .do) or that mostly turn up as the end of a
# domain name (.com, .org, .sh, .ai, .rs) are left out.
_BINARY_EXTENSIONS = frozenset(
    """
    apng avif bmp eps gif heic ico jfif jpeg jpg jxl png psd svg svgz tif tiff webp
    aac aiff flac m3u m3u8 m4a mid midi mp3 oga ogg opus wav wma
    3gp avi flv m4v mkv mov mp4 mpeg mpg ogv srt swf vtt webm wmv
    7z bz2 cab gz lz4 lzma rar tar tbz2 tgz txz xz zip zst
    apk appimage bin deb dll dmg egg exe img ipa iso jar msi pkg rpm torrent war whl
    wasm eot otf ttf woff woff2
    djvu doc docx epub mobi odg odp ods odt pdf pps ppsx ppt pptx rtf xls xlsm xlsx
    kmz parquet sqlite asc md5 sha256 sig
    """.split()  # noqa: SIM905
)
# Pages are often named after such files, as in /wiki/Node.js and /guide/compose.yml.
_DOUBTFUL_EXTENSIONS = frozenset(
    """
    css js mjs scss atom csv geojson gpx ics ipynb json jsonl kml rdf rss sql toml tsv vcf
    webmanifest xml xsd xsl yaml yml diff log markdown md patch rst tex txt
    """.split()  # noqa: SIM905
)


class Scope:
    """The URLs under a set of directories, whatever their scheme and with or without `www.`."""

    def __init__(self) -> None:
        self._directories: set[str] = set()
        self._sites: set[str] = set()
        self._deepest = 0

    def add(self, url: str) -> None:
        """Takes in the directory of `url`. An invalid URL, or a file's entries, add nothing."""
        if not url.endswith(ENTRIES) and (parts := split(url)):
            directory = parts.path.rpartition("/")[0]
            self._sites.add(_site(parts))
            self._directories.add(_site(parts) + directory)
            self._deepest = max(self._deepest, directory.count("/"))

    def __contains__(self, url: str) -> bool:
        origin = split_origin(url)
        if origin is None or _site(origin) not in self._sites or (parts := split(url)) is None:
            return False
        prefix = _site(parts)
        for segment in parts.path.split("/")[1 : self._deepest + 1]:
            if prefix in self._directories:
                return True
            prefix = f"{prefix}/{segment}"
        return prefix in self._directories


def scope_of(hops: Sequence[str], links: Iterable[str] = ()) -> str:
    """The folder that a user means by a URL, given where it led and what that page links to.

    `hops` are the URL and its redirects. If they end within the folder that one of them names, the
    site has only shown the way in. Otherwise it has moved, and the scope moves with it.
    """
    *earlier, final = hops
    for url in earlier:
        folder = _moved(folder_of(url), final)
        names_a_folder = url.partition("?")[0].endswith("/") or not _is_same_path(folder, final)
        if folder and names_a_folder and final in directory(folder):
            return folder
    # /docs/ has become /en/docs/intro/.
    before, meant, _ = _place(final).partition("/" + folder_of(hops[0]).split("/", 3)[3])
    if earlier and len(meant) > 1 and before.startswith(origin_of(final)):
        return before + meant
    own, parent = folder_of(final), _parent(final)
    if own == parent or file_name(final) in _FRONT_PAGES:
        return parent
    # /docs is a folder, and /wiki/Kettle is a page. Only their links tell them apart.
    on_site = [link for link in links if link in directory(f"{origin_of(final)}/")]
    beneath = any(link in directory(own) and not _is_same_path(own, link) for link in on_site)
    return own if beneath or (not on_site and parent == f"{origin_of(final)}/") else parent


def folder_of(url: str) -> str:
    """The folder that `url` names by its spelling alone, where `/docs` is taken for `/docs/`."""
    name = file_name(url)
    is_page = "." in name and (name.rpartition(".")[2] in _PAGE_EXTENSIONS or file_extension(url))
    return _parent(url) if is_page or not name else f"{_place(url)}/"


def is_front_page(url: str) -> bool:
    """Whether it is spelt like that of a site, or of one of its translations."""
    return _FRONT.fullmatch(url.split("/", 3)[-1].lower()) is not None


def file_extension(url: str) -> str:
    """The ending of `url`, if it is that of a file which is no HTML page."""
    stem, _, extension = file_name(url).rpartition(".")
    known = extension in _BINARY_EXTENSIONS or extension in _DOUBTFUL_EXTENSIONS
    # A wiki's "File:Map.png" is a page about the file.
    return extension if known and stem and ":" not in stem else ""


def looks_like_a_file(url: str) -> bool:
    return bool(file_extension(url))


def looks_binary(url: str) -> bool:
    """Whether it is spelt like a picture, a recording, an archive or an office document."""
    return file_extension(url) in _BINARY_EXTENSIONS


def file_name(url: str) -> str:
    """The last segment of the path, in lower case."""
    path = url.partition("#")[0].partition("?")[0]
    if "://" in path:
        path = path.partition("://")[2].partition("/")[2]
    return path.rpartition("/")[2].partition(";")[0].lower()


def _site(parts: Parts) -> str:
    return parts.authority.removeprefix("www.")


@lru_cache(maxsize=4096)
def directory(folder: str) -> Scope:
    """The scope of one folder. It is shared, so nothing may be added to it."""
    scope = Scope()
    scope.add(folder)
    return scope


def _place(url: str) -> str:
    parts = split(url)
    return origin_of(url) + parts.path if parts else url


def _parent(url: str) -> str:
    return _place(url).rpartition("/")[0] + "/"


def _is_same_path(folder: str | None, url: str) -> bool:
    return folder is not None and folder.split("/", 3)[3].strip("/") == _place(url).split("/", 3)[
        3
    ].strip("/")


def _moved(folder: str, to: str) -> str | None:
    """The same folder on the origin of `to`. The whole of a stranger's site is never meant."""
    path = folder.split("/", 3)[3]
    own_site = source_of(host_of(folder)) == source_of(host_of(to))
    return f"{origin_of(to)}/{path}" if path or own_site else None
