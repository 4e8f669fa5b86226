"""Only the studio's own page may talk to it, and only in moderation."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 50 * 2**20  # in a request
_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _refusal(scope: Scope, port: int) -> tuple[int, str] | None:
    headers = Headers(scope=scope)
    host, size = headers.get("host", "").lower(), headers.get("content-length", "0")
    # A foreign Host is a name that was pointed at this machine; a foreign Origin is another site's page.
    if host not in [name + f":{port}" * (port != 80) for name in _HOSTS]:
        return 403, f"The studio answers only at http://127.0.0.1:{port}/."
    is_foreign = headers.get("origin", f"http://{host}") != f"http://{host}"
    if is_foreign or (
        scope["path"] != "/" and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    ):
        return 403, "The studio answers only its own page."
    if "transfer-encoding" in headers:
        return 411, "A request must state its length."
    if int(size) > MAX_REQUEST_BYTES:
        return (
            413,
            f"That is over the studio's limit of {MAX_REQUEST_BYTES >> 20} MB: use the command line for it.",
        )
    return None


class Guard:
    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app, self._port = app, port

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = _refusal(scope, self._port) if scope["type"] == "http" else None
        app = self._app if refusal is None else JSONResponse({"error": refusal[1]}, refusal[0])
        await app(scope, receive, send_with_headers)
