"""This module lets only the user's own page talk to the server, and limits the size of a request."""

import secrets
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deltaprop.language import tr, translatable

MAX_REQUEST_MEGABYTES = 50
MAX_REQUEST_BYTES = MAX_REQUEST_MEGABYTES * 2**20
DEFAULT_HTTP_PORT = 80
_HOST_NAMES = ("127.0.0.1", "localhost")
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# These files are the same for everybody, and a browser asks for them without the token.
_PUBLIC_ENDINGS = (".js", ".json", ".css", ".svg")
_NO_TOKEN = translatable("Open the whole address that 'deltaprop studio' printed, with its token.")


class Access:
    """This holds the secrets that keep the computer's other accounts out.

    Attributes:
        port: The port that requests must be addressed to.
        token: The secret that is part of the studio's address, and of each request from its page.
        ticket: A secret that leads to the token, but only once. The browser is started with this one,
            because other accounts can read the command line of a program.
    """

    def __init__(self, port: int) -> None:
        self.port = port
        self.token = secrets.token_hex(24)
        self.ticket = secrets.token_hex(24)

    def accepts(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(), self.token.encode())

    def use_ticket(self, ticket: str) -> bool:
        """Returns whether the ticket is valid. Afterwards it no longer is."""
        is_valid = secrets.compare_digest(ticket.encode(), self.ticket.encode())
        if is_valid:
            self.ticket = secrets.token_hex(24)
        return is_valid


class Guard:
    """This middleware refuses other sites and other users, and adds security headers to every response."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        answer = None
        if scope["type"] == "http":
            answer = _find_refusal(scope, self._access.port) or _check_token(scope, self._access)
        await (answer or self._app)(scope, receive, send_with_headers)


def _check_token(scope: Scope, access: Access) -> Response | None:
    """Returns the answer to a request that lacks the token, or None if the request is allowed."""
    query = QueryParams(scope["query_string"])
    is_api = scope["path"].startswith("/api/")
    is_public = not is_api and scope["path"].endswith(_PUBLIC_ENDINGS)
    token = query.get("token", "")
    if is_public or access.accepts(token):
        return None
    if is_api:
        return _refuse(HTTPStatus.FORBIDDEN, tr(_NO_TOKEN))
    if access.use_ticket(token):
        return RedirectResponse(f"/?token={access.token}")
    return PlainTextResponse(tr(_NO_TOKEN), HTTPStatus.FORBIDDEN)


def _find_refusal(scope: Scope, port: int) -> JSONResponse | None:
    """Returns the response that refuses a request, or None if the request is allowed."""
    headers = Headers(scope=scope)
    host = headers.get("host", "").lower()

    # A different Host is a name that somebody has pointed at this machine.
    port_suffix = "" if port == DEFAULT_HTTP_PORT else f":{port}"  # Browsers leave the default port out.
    if host not in [name + port_suffix for name in _HOST_NAMES]:
        return _refuse(
            HTTPStatus.FORBIDDEN, tr("The studio answers only at http://127.0.0.1:{port}/.", port=port)
        )

    # Another site may link to the studio's front page, but may not fetch anything from it.
    own_origin = f"http://{host}"
    has_foreign_origin = headers.get("origin", own_origin) != own_origin
    comes_from_other_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    is_front_page = scope["path"] == "/"
    if has_foreign_origin or (comes_from_other_site and not is_front_page):
        return _refuse(HTTPStatus.FORBIDDEN, tr("The studio answers only its own page."))

    if "transfer-encoding" in headers:
        return _refuse(HTTPStatus.LENGTH_REQUIRED, tr("A request must state its length."))
    if int(headers.get("content-length", "0")) > MAX_REQUEST_BYTES:
        message = tr(
            "That is over the studio's limit of {max_request_megabytes} MB: use the command line for it.",
            max_request_megabytes=MAX_REQUEST_MEGABYTES,
        )
        return _refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
    return None


def _refuse(status: HTTPStatus, message: str) -> JSONResponse:
    return JSONResponse({"error": message}, status.value)
