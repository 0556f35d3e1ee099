"""Who may use the page."""

import hashlib
import secrets
from pathlib import Path

from flask import Flask, Response, abort, request

from edge.atomic import write_atomically

_LEAST_TOKEN_LENGTH = 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def page_token(rig_file: Path, renew: bool = False) -> str:
    """It is kept beside the rig file, so that a printed QR code goes on working."""
    path = rig_file.with_name(f".{rig_file.name}.token")
    if renew or not path.exists() or len(path.read_text().strip()) < _LEAST_TOKEN_LENGTH:
        write_atomically(path, secrets.token_urlsafe(18).encode(), durable=True, mode=0o640)
    return path.read_text().strip()


def page_link(host: str, port: int, token: str) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={token}"


def guard(app: Flask, token: str) -> None:
    """A browser adds cookies to other sites' requests too, so the cookie opens only the page's own scripts."""
    digest = hashlib.sha256(token.encode()).hexdigest()
    cookie, file_pass = f"orchard-{digest[:8]}", digest[8:]

    def matches(given: str | None, wanted: str) -> bool:
        return secrets.compare_digest((given or "").encode(), wanted.encode())

    @app.before_request
    def check() -> None:
        if request.endpoint == "static" and matches(request.cookies.get(cookie), file_pass):
            return
        reads = request.method in ("GET", "HEAD")
        given = request.headers.get("X-Token") or (request.args.get("token") if reads else None)
        if not matches(given, token) or request.origin not in (None, request.host_url.rstrip("/")):
            abort(403, "this page needs its whole link; scan the QR code that `orchard calibrate` shows")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        if request.endpoint == "index" and response.status_code == 200:
            response.set_cookie(cookie, file_pass, httponly=True, samesite="Strict", path="/static")
        return response
