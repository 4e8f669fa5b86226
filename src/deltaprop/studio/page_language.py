"""Each tab of the browser has its own language, and names it in every request."""

import json
from pathlib import Path

from starlette.datastructures import QueryParams
from starlette.types import ASGIApp, Receive, Scope, Send

from deltaprop.language import LANGUAGES, catalogue, current_language, using_language

PAGE_TEXTS = Path(__file__).parent / "page" / "texts.json"


class LanguageOfRequest:
    """This middleware answers in the language of the parameter `lang`, or else in the studio's own."""

    def __init__(self, app: ASGIApp, default: str) -> None:
        self._app = app
        self._default = default

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        asked = QueryParams(scope.get("query_string", b"")).get("lang")
        with using_language(asked if asked in LANGUAGES else self._default):
            await self._app(scope, receive, send)


def page_texts() -> dict[str, str]:
    """Returns the page's texts by their keys. In the catalogue, a text's key is its context."""
    english = json.loads(PAGE_TEXTS.read_text("utf-8"))
    translations = catalogue(current_language())
    return {key: translations.pgettext(key, text) for key, text in english.items()}
