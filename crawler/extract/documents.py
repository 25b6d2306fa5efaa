"""A page as a document."""

from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

from crawler.extract.page import Page


class Document(BaseModel):
    model_config = ConfigDict(validate_assignment=True)
    schema_version: ClassVar[int] = 1

    url: Annotated[str, Field(pattern=r"^https?://\S+$")]
    title: str | None
    text: str
    language: Annotated[str, Field(pattern=r"^[a-z]{2,3}$")] | None

    @classmethod
    def of(cls, page: Page, url: str) -> Self:
        return cls(url=url, title=page.title, text=page.main_text, language=page.language)
