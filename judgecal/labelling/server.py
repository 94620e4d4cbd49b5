"""Start and stop the page's server, which listens on loopback."""

import hashlib
import socket
import threading
import webbrowser
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from judgecal.ingest.tables import read_table
from judgecal.io import losses
from judgecal.io.claims import claim
from judgecal.io.journal import default_journal_path
from judgecal.labelling.screens import Screen, build_screens, rubric_instructions
from judgecal.labelling.session import LabellingSession, LabelStore, lock_files
from judgecal.messages import InputError
from judgecal.runner.rubrics import RubricSource, read_rubric

if TYPE_CHECKING:
    from flask import Flask


@dataclass(frozen=True)
class LabelPage:
    """A running page. Labels go to the file `labels`, which `audit` reads."""

    url: str
    labels: Path
    _running: ExitStack = field(repr=False)

    def stop(self) -> None:
        """Stop serving. Every label is on disk already."""
        self._running.close()


def label(
    sheet: str | PathLike[str],
    *,
    output: str | PathLike[str] | None = None,
    rubric: RubricSource | Sequence[RubricSource] | None = None,
    annotator: str | None = None,
    port: int = 0,
    browser: bool = True,
) -> LabelPage:
    """Serve the labelling page in the background, until `stop()` is called.

    Args:
        sheet: A sheet from `sample`, with texts.
        output: The journal of labels. By default `sheet.csv` gives `sheet.labels.jsonl`.
        rubric: The rubric to show, or one for each criterion.
        annotator: The name to offer the first person. The page always asks.
        port: The port on 127.0.0.1. By default, any that is free.
        browser: Open the page in a browser.

    Returns:
        A `LabelPage`, with the page's `url` and the path of its `labels`.

    Example:
        >>> outputs = pd.DataFrame({"task": [1, 2], "output": ["4", "5"], "verdict": "pass"})
        >>> _ = judgecal.sample(outputs, budget=2, output="sheet.csv")
        >>> page = judgecal.label("sheet.csv", browser=False)
        >>> page.stop()
        >>> page.labels.name
        'sheet.labels.jsonl'
    """
    from judgecal.labelling.routes import PageSetup, make_app

    rubrics = [rubric] if isinstance(rubric, str | PathLike | Mapping) else list(rubric or ())
    path, table = Path(sheet).absolute(), read_table(sheet, "sheet")
    journal = _claimed(Path(output) if output else default_journal_path(sheet), [sheet, *rubrics])
    screens = build_screens(table)
    shown = _rubrics(rubrics, screens)
    with ExitStack() as running, _listening(port) as listening:
        port = listening.getsockname()[1]
        running.enter_context(lock_files(Path(sheet), journal, port))
        book = LabelStore(table, path, journal.absolute(), screens)
        notices = [notice.message for notice in book.notices]
        setup = PageSetup(_id_of(screens, journal), path.name, shown, notices, annotator or "")
        session = LabellingSession(screens, book)
        running.callback(session.close)
        app = make_app(session, setup, port)
        page = LabelPage(f"http://127.0.0.1:{port}/", journal, _serving(app, listening, running))
    if browser:
        threading.Thread(target=webbrowser.open, args=[page.url], daemon=True).start()
    return page


def _claimed(journal: Path, inputs: list[object]) -> Path:
    claim(journal, losses.to_journal, inputs=inputs, remedy="Name another with `output`.")
    if journal.suffix != ".jsonl":
        raise InputError(f"The labels are written as JSON Lines. End {journal} in .jsonl.")
    return journal


def _rubrics(sources: Sequence[RubricSource], screens: list[Screen]) -> list[dict[str, str]]:
    questions = list(dict.fromkeys(ask.question for screen in screens for ask in screen.asks))
    return [
        {"name": rubric.name, "text": rubric_instructions(rubric, questions)}
        for rubric in map(read_rubric, sources)
    ]


def _id_of(screens: list[Screen], journal: Path) -> str:
    """It stays the same after a restart, as long as each screen's number means the same rows."""
    rows = [[list(ask.rows) for ask in screen.asks] for screen in screens]
    return hashlib.sha256(ascii((rows, journal.resolve())).encode()).hexdigest()


def _listening(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. If a page is running there, open "
            f"http://127.0.0.1:{port}/. Or choose another `port`."
        ) from None


def _serving(app: "Flask", listening: socket.socket, running: ExitStack) -> ExitStack:
    """Start serving. What is returned stops that, and then undoes all that `running` held."""
    from werkzeug.serving import WSGIRequestHandler, make_server

    class Quiet(WSGIRequestHandler):
        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            pass

    host, port = listening.getsockname()
    server = make_server(
        host, port, app, threaded=True, request_handler=Quiet, fd=listening.fileno()
    )
    stopping = running.pop_all()

    def serve(keep_alive: ExitStack) -> None:
        """The locks last as long as the server, even if nobody keeps the `LabelPage`."""
        server.serve_forever(0.1)

    threading.Thread(target=serve, args=[stopping], daemon=True).start()
    stopping.callback(server.server_close)
    stopping.callback(server.shutdown)
    return stopping
