"""Decides which URLs belong to a walk: those under its directories that may be pages."""

from crawler.urls.normalization import Parts, split

# Endings that servers also give to scripts (.pl, .py, .do) or that mostly turn up as the end of a
# domain name (.com, .org, .sh, .ai, .rs) are left out: a wrong guess here loses a page.
_FILE_EXTENSIONS = frozenset(
    """
    apng avif bmp eps gif heic ico jfif jpeg jpg jxl png psd svg svgz tif tiff webp
    aac aiff flac m3u m3u8 m4a mid midi mp3 oga ogg opus wav wma
    3gp avi flv m4v mkv mov mp4 mpeg mpg ogv srt swf vtt webm wmv
    7z bz2 cab gz lz4 lzma rar tar tbz2 tgz txz xz zip zst
    apk appimage bin deb dll dmg egg exe img ipa iso jar msi pkg rpm torrent war whl
    css js mjs scss wasm eot otf ttf woff woff2
    djvu doc docx epub mobi odg odp ods odt pdf pps ppsx ppt pptx rtf xls xlsm xlsx
    atom csv geojson gpx ics ipynb json jsonl kml kmz parquet rdf rss sql sqlite toml tsv vcf
    webmanifest xml xsd xsl yaml yml
    asc diff log markdown md md5 patch rst sha256 sig tex txt
    """.split()  # noqa: SIM905
)


class Scope:
    """The URLs under a set of directories, whatever their scheme and with or without `www.`."""

    def __init__(self) -> None:
        self._directories: set[str] = set()
        self._deepest = 0

    def add(self, url: str) -> None:
        """Takes in the directory of `url`. An invalid URL adds nothing."""
        if parts := split(url):
            directory = parts.path.rpartition("/")[0]
            self._directories.add(_site(parts) + directory)
            self._deepest = max(self._deepest, directory.count("/"))

    def __contains__(self, url: str) -> bool:
        parts = split(url)
        if parts is None:
            return False
        prefix = _site(parts)
        for segment in parts.path.split("/")[1 : self._deepest + 1]:
            if prefix in self._directories:
                return True
            prefix = f"{prefix}/{segment}"
        return prefix in self._directories


def looks_like_a_file(url: str) -> bool:
    """Whether the extension of `url` says that it is no HTML page."""
    stem, _, extension = file_name(url).rpartition(".")
    # A wiki's "File:Map.png" is a page about the file.
    return extension in _FILE_EXTENSIONS and bool(stem) and ":" not in stem


def file_name(url: str) -> str:
    """The last segment of the path, in lower case."""
    path = url.partition("#")[0].partition("?")[0]
    if "://" in path:
        path = path.partition("://")[2].partition("/")[2]
    return path.rpartition("/")[2].partition(";")[0].lower()


def _site(parts: Parts) -> str:
    return parts.authority.removeprefix("www.")
