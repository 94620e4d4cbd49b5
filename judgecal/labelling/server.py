"""`label`: start and stop the labelling page's server, which listens on loopback only."""

import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judgecal.analysis.gate.gate import gate
from judgecal.ingest.project import Project, ProjectSource
from judgecal.ingest.tables import TableSource, read_table
from judgecal.io.atomic import PRIVATE_MODE
from judgecal.io.journal import default_journal_path, is_journal
from judgecal.io.output_file import OutputFile, describe_contents
from judgecal.labelling.locks import lock_files
from judgecal.labelling.screens import Screen, build_screens
from judgecal.labelling.session import LabellingSession, LabelStore
from judgecal.labelling.stopping import StoppingRule
from judgecal.messages import InputError, Message
from judgecal.results.gate import Gate
from judgecal.runner.rubrics import RubricSource, read_rubric

if TYPE_CHECKING:
    from flask import Flask

TOKEN_BYTES = 24


@dataclass(frozen=True)
class LabelPage:
    """A running page. Labels go to the file `labels`, which `audit` reads.

    Its `url` holds a secret token. Whoever has that can read the sheet and label it.
    """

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
    until: str | PathLike[str] | Mapping[str, Any] | None = None,
    verdicts: TableSource | None = None,
    outputs: TableSource | None = None,
    port: int = 0,
    browser: bool = True,
    project: ProjectSource | None = None,
) -> LabelPage:
    """Serve the labelling page in the background, until `stop()` is called.

    Args:
        sheet: A sheet from `sample`, with texts.
        output: The journal of labels. By default `sheet.csv` gives `sheet.labels.jsonl`.
        rubric: The rubric to show, or one for each criterion.
        annotator: The name to offer the first person. The page always asks.
        until: A gate's policy. After each of the sheet's looks, the page says whether the gate is
            decided, and not which way.
        verdicts: With `until`, the verdicts that the sheet was drawn from.
        outputs: With `until`, the texts, if the gate needs them.
        port: The port on 127.0.0.1. By default, any that is free.
        browser: Open the page in a browser.
        project: A project file, whose rubric is shown if none is given. The gate reads it too.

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

    if project is not None:
        rubric = Project.load(project).fill({"rubric": rubric}, ["rubric"], ()).get("rubric")
    rubrics = [rubric] if isinstance(rubric, str | PathLike | Mapping) else list(rubric or ())
    path, table = Path(sheet).absolute(), read_table(sheet, "sheet")
    journal = Path(output) if output else default_journal_path(sheet)
    _check_journal(journal, inputs=[sheet, *rubrics])
    screens = build_screens(table)
    instructions = [_instructions(source, screens) for source in rubrics]

    def run_gate() -> Gate:
        assert until is not None and verdicts is not None
        labels = journal.absolute() if journal.exists() and journal.stat().st_size else path
        return gate(until, verdicts, labels, outputs=outputs, project=project)

    _check_until(screens, has_policy=until is not None, has_verdicts=verdicts is not None)
    if until is not None:
        run_gate()  # Any fault in the policy or the files is reported before anyone labels.

    with ExitStack() as cleanup, _listen(port) as listener:
        port = listener.getsockname()[1]
        cleanup.enter_context(lock_files(Path(sheet), journal, port))
        token = secrets.token_hex(TOKEN_BYTES)
        url = f"http://127.0.0.1:{port}/{token}/"
        store = LabelStore(table, path, journal.absolute(), screens)
        session = LabellingSession(store, None if until is None else StoppingRule(run_gate))
        cleanup.callback(session.close)
        setup = PageSetup(
            name=path.name,
            rubrics=instructions,
            notices=[str(notice.message) for notice in store.notices],
            annotator=annotator or "",
        )
        if browser:
            _open_in_browser(url, cleanup)
        running = _serve_in_background(make_app(session, setup, port, token), listener, cleanup)
    return LabelPage(url, journal, running)


def _check_until(screens: list[Screen], *, has_policy: bool, has_verdicts: bool) -> None:
    if has_policy != has_verdicts:
        raise InputError(
            "`until` and `verdicts` go together. Give the gate's policy, and the verdicts that the "
            "sheet was drawn from."
        )
    if has_policy and all(screen.look == 1 for screen in screens):
        raise InputError(
            "The sheet has one look, so all of it must be labelled. Leave out `until`, or sample "
            "a new sheet with several looks."
        )


def _check_journal(journal: Path, inputs: list[object]) -> None:
    """Raise unless labels can be appended to this path: it is a journal, or does not exist."""
    OutputFile(
        journal,
        kind=None,
        inputs=inputs,
        would_lose=lambda path: None if is_journal(path) else describe_contents(path),
        remedy=Message("Name another with `output`."),
    )
    if journal.suffix != ".jsonl":
        raise InputError(
            "The labels are written as JSON Lines. End {journal} in .jsonl.", journal=journal
        )


def _instructions(source: RubricSource, screens: list[Screen]) -> dict[str, str]:
    """A rubric's name and text, worded for the criterion of its name or the first that it suits."""
    rubric = read_rubric(source)
    formats = list(
        dict.fromkeys(question.format for screen in screens for question in screen.questions)
    )
    named = [each for each in formats if each.criterion == rubric.name]
    suited = [each for each in formats if getattr(rubric, each.outcome.rubric_key)]
    outcome = (named or suited or formats)[0].outcome
    return {"name": rubric.name, "text": rubric.instructions(outcome)}


def _open_in_browser(url: str, cleanup: ExitStack) -> None:
    """Open a private file that redirects to the page, since any user can read a command line."""
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="judgecal-"))
    redirect = Path(folder, "label.html")
    redirect.touch(PRIVATE_MODE)
    redirect.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={url}">')
    threading.Thread(target=webbrowser.open, args=[redirect.as_uri()], daemon=True).start()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            "Cannot listen on port {port}: {reason}. If a page is running there, open the "
            "address that it printed. Or choose another `port`.",
            port=port,
            reason=error.strerror,
        ) from None


def _serve_in_background(app: "Flask", listener: socket.socket, cleanup: ExitStack) -> ExitStack:
    """Start the server. Closing the returned stack stops it, and then runs all of `cleanup`."""
    from werkzeug.serving import WSGIRequestHandler, make_server

    class QuietRequestHandler(WSGIRequestHandler):
        def log(self, type: str, message: str, *args: object) -> None:
            """Log no request, since each holds the token."""

    host, port = listener.getsockname()
    server = make_server(
        host, port, app, threaded=True, request_handler=QuietRequestHandler, fd=listener.fileno()
    )
    running = cleanup.pop_all()

    def serve(keep_alive: ExitStack) -> None:
        """The thread refers to the locks, so they last even if the `LabelPage` is discarded."""
        server.serve_forever(poll_interval=0.1)

    threading.Thread(target=serve, args=[running], daemon=True).start()
    running.callback(server.server_close)
    running.callback(server.shutdown)
    return running
