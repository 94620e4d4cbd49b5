"""The labelling page's HTTP routes. Requests from any other site are refused.

This module imports Flask, so `server.label` imports it on use.
"""

import secrets
from dataclasses import asdict, dataclass
from http import HTTPStatus
from importlib.resources import files
from typing import Any

from flask import Flask, Response, abort, request
from pydantic import BaseModel, NonNegativeInt, ValidationError

from judgecal.io.sheet_labels import annotator_id
from judgecal.io.table import as_text
from judgecal.labelling.session import LabellingSession, PageUser, View
from judgecal.messages import InputError

MAX_REQUEST_BYTES = 1 << 20
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
STALE_TAB = (
    "Not saved: this tab shows another sheet than the one that is served here now. Reload it, or "
    "serve its sheet again."
)


class PageRequest(BaseModel):
    """The body of an action's request.

    Attributes:
        sheet: The id from `PageSetup` that the tab was given when it opened.
        number: The screen.
        question: The question's position on that screen.
    """

    sheet: str
    annotator: str
    review: bool = False
    number: NonNegativeInt | None = None
    question: NonNegativeInt = 0
    label: str | None = None
    note: str | None = None


@dataclass
class PageSetup:
    """What a tab is told when it opens.

    Attributes:
        sheet: An id for the sheet and its journal, by which a tab of another sheet is recognised.
        name: The sheet's file name.
        annotator: The name to suggest, until someone has used it.
    """

    sheet: str
    name: str
    rubrics: list[dict[str, str]]
    notices: list[str]
    annotator: str


def make_app(session: LabellingSession, setup: PageSetup, port: int) -> Flask:
    """The Flask app that serves the page and its actions."""
    app = _same_origin_app(port)
    run_id = secrets.token_hex(8)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("label.html")

    @app.get("/texts.css")
    def text_styles() -> Response:
        css = files("judgecal.report").joinpath("templates", "texts.css")
        return Response(css.read_bytes(), mimetype="text/css")

    @app.post("/setup")
    def page_setup() -> dict[str, Any]:
        request.get_json()  # Refuses a body of another type, which any site's form could send.
        return asdict(setup) | {"run": run_id, "n_screens": len(session.screens)}

    @app.post("/<any(next, back, forward, show, list, save):action>")
    def page_action(action: str) -> tuple[View, int]:
        try:
            body = PageRequest.model_validate(request.get_json())
            if body.sheet != setup.sheet:
                return {"error": STALE_TAB}, HTTPStatus.CONFLICT
            if annotator_id(body.annotator) == annotator_id(setup.annotator):
                setup.annotator = ""
            with session.request_lock():
                return _dispatch(session, action, body), HTTPStatus.OK
        except ValidationError:
            return {"error": STALE_TAB}, HTTPStatus.BAD_REQUEST
        except InputError as error:
            return {"error": str(error)}, HTTPStatus.BAD_REQUEST

    return app


def _dispatch(session: LabellingSession, action: str, body: PageRequest) -> View:
    user, number = PageUser(as_text(body.annotator), body.review), body.number
    if not user.name:
        raise InputError("Give your name first.")
    if number is not None and number >= len(session.screens):
        abort(HTTPStatus.NOT_FOUND)
    match action:
        case "save":
            if number is None or body.question >= len(session.screens[number].questions):
                abort(HTTPStatus.NOT_FOUND)
            given = body.model_dump(include={"label", "note"}, exclude_none=True)
            change = {name: as_text(text) for name, text in given.items()}
            return session.save(user, number, body.question, change)
        case "list":
            return {"screens": session.list_screens(user)}
        case "back" | "forward":
            return session.step(user, number, back=action == "back")
        case "next":
            return session.next_open(user, number)
        case _:
            return session.show(user, number)


def _same_origin_app(port: int) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    hosts = (f"127.0.0.1:{port}", f"localhost:{port}")

    @app.before_request
    def refuse_other_sites() -> None:
        # Checking the host stops DNS rebinding. Another site cannot send JSON without a preflight.
        own_origin = f"http://{request.host}"
        if request.host not in hosts or request.headers.get("Origin", own_origin) != own_origin:
            abort(HTTPStatus.FORBIDDEN)

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers.update(SECURITY_HEADERS)
        return response

    return app
