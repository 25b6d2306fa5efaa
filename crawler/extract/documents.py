"""A page as a document."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from crawler.extract.bylines import Byline, read_byline
from crawler.extract.page import Page
from crawler.extract.structured.open_graph import read_open_graph
from crawler.extract.text.language import identify
from crawler.extract.text_files import TextFile

Method = Literal["fast", "trafilatura"]


class Document(BaseModel):
    model_config = ConfigDict(validate_assignment=True)
    schema_version: ClassVar[int] = 1
    holds_main_text: ClassVar[bool] = True
    """So MAIN_TEXT is part of its extractor's fingerprint."""

    url: Annotated[str, Field(pattern=r"^https?://\S+$")]
    title: str | None
    text: str
    language: Annotated[str, Field(pattern=r"^[a-z]{2,3}$")] | None
    language_confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    author: str | None = None
    date: Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$")] | None = None

    @classmethod
    def of(
        cls, page: Page, url: str, method: Method = "fast", byline: Byline | None = None
    ) -> Self:
        text = page.main_text if method == "fast" else page.trafilatura_text
        # Not the first heading: that would hide from the gates that a site has lost its titles.
        title = page.title or read_open_graph(page).text("name")
        return cls._of(url, title, text, page.declared_language, byline or read_byline(page))

    @classmethod
    def of_text(cls, file: TextFile, url: str) -> Self:
        return cls._of(url, file.title, file.text, file.declared_language, file.byline)

    @classmethod
    def _of(
        cls, url: str, title: str | None, text: str, declared: str | None, byline: Byline
    ) -> Self:
        language = identify(text, declared)
        return cls(
            url=url,
            title=title,
            text=text,
            language=language.code if language else None,
            language_confidence=language.confidence if language else None,
            author=byline.author,
            date=byline.published.isoformat()[:10] if byline.published else None,
        )
