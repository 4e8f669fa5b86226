"""This module lets only the studio's own page talk to the server, and limits the size of a request."""

from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_MEGABYTES = 50
MAX_REQUEST_BYTES = MAX_REQUEST_MEGABYTES * 2**20
DEFAULT_HTTP_PORT = 80
_HOST_NAMES = ("127.0.0.1", "localhost")
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """This middleware refuses requests from other sites, and adds security headers to every response."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app = app
        self._port = port

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        refusal = _find_refusal(scope, self._port) if scope["type"] == "http" else None
        if refusal is None:
            await self._app(scope, receive, send_with_headers)
        else:
            await refusal(scope, receive, send_with_headers)


def _find_refusal(scope: Scope, port: int) -> JSONResponse | None:
    """Returns the response that refuses a request, or None if the request is allowed."""
    headers = Headers(scope=scope)
    host = headers.get("host", "").lower()

    # A different Host is a name that somebody has pointed at this machine.
    port_suffix = "" if port == DEFAULT_HTTP_PORT else f":{port}"  # Browsers leave the default port out.
    if host not in [name + port_suffix for name in _HOST_NAMES]:
        return _refuse(HTTPStatus.FORBIDDEN, f"The studio answers only at http://127.0.0.1:{port}/.")

    # Another site may link to the studio's front page, but may not fetch anything from it.
    own_origin = f"http://{host}"
    has_foreign_origin = headers.get("origin", own_origin) != own_origin
    comes_from_other_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    is_front_page = scope["path"] == "/"
    if has_foreign_origin or (comes_from_other_site and not is_front_page):
        return _refuse(HTTPStatus.FORBIDDEN, "The studio answers only its own page.")

    if "transfer-encoding" in headers:
        return _refuse(HTTPStatus.LENGTH_REQUIRED, "A request must state its length.")
    if int(headers.get("content-length", "0")) > MAX_REQUEST_BYTES:
        message = (
            f"That is over the studio's limit of {MAX_REQUEST_MEGABYTES} MB: use the command line for it."
        )
        return _refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
    return None


def _refuse(status: HTTPStatus, message: str) -> JSONResponse:
    return JSONResponse({"error": message}, status.value)
