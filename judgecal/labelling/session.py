"""Who labels which screen of a sheet, and what each person may see of the labels."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from judgecal.io.standing import annotator_id
from judgecal.io.words import SKIP
from judgecal.labelling.book import LabelStore
from judgecal.labelling.screens import ScreenQuestion, Screen
from judgecal.messages import InputError

RESERVED_SECONDS = 600
OPEN, MINE, OTHERS = "open", "mine", "others"
"""A screen waits for this person, or is done with their help, or is none of their business."""


@dataclass(frozen=True)
class PageUser:
    """A person at the page, who either labels or reviews."""

    name: str
    is_reviewer: bool


class LabellingSession:
    """Used within a `request_lock`. Nothing that it returns holds a key, an agent or a verdict."""

    def __init__(self, screens: list[Screen], book: LabelStore) -> None:
        self.screens, self.store = screens, book
        self._reserved: dict[str, tuple[int, float]] = {}
        self._lock, self._is_closed = threading.Lock(), False

    @contextmanager
    def request_lock(self) -> Iterator[None]:
        """Let one request in at a time, with the sheet's cells as they are now."""
        with self._lock:
            if self._is_closed:
                raise InputError("Not saved: the server has stopped. Start it again.")
            self.store.sync_with_sheet()
            yield

    def close(self) -> None:
        """Wait for a save that is under way, and allow no more."""
        with self._lock:
            self._is_closed = True

    def show(self, who: PageUser, number: int | None) -> dict[str, Any]:
        """A screen with its texts. With no number, only the progress."""
        if number is None:
            return self._view(who, None)
        if not who.is_reviewer:
            self._reserved[annotator_id(who.name)] = number, time.monotonic() + RESERVED_SECONDS
        screen = self.screens[number]
        return self._view(who, number) | {"task": screen.task, "sections": screen.sections()}

    def next(self, who: PageUser, after: int | None) -> dict[str, Any]:
        """The next screen that waits for this person. One that another has open comes last."""
        now = time.monotonic()
        start = 0 if after is None else after + 1
        taken = {
            number
            for name, (number, until) in self._reserved.items()
            if name != annotator_id(who.name) and until > now and not who.is_reviewer
        }
        waiting = (n for n, screen in enumerate(self.screens) if self._state(who, screen) == OPEN)
        return self.show(who, min(waiting, key=lambda n: (n in taken, n < start), default=None))

    def save(self, who: PageUser, number: int, ask: int, change: dict[str, str]) -> dict[str, Any]:
        """Put a label or a note on disk, and give the screen's labels again."""
        asked = self.screens[number].asks[ask]
        if "label" in change:
            change = change | {"label": asked.question.parse_label(change["label"])}
        if who.is_reviewer and (change.get("label") == SKIP or not self._in_review(asked)):
            raise InputError("Not saved: a final label takes a side on a row where people split.")
        self.store.save(asked, who.name, change, final=who.is_reviewer)
        return self._view(who, number)

    def _in_review(self, ask: ScreenQuestion) -> bool:
        labels = [entry.label for entry in self.store.votes(ask)]
        return ask.question.labels_disagree(labels) or bool(self.store.final_entry(ask).label)

    def _ask_state(self, who: PageUser, ask: ScreenQuestion) -> str:
        if who.is_reviewer:
            if self.store.final_entry(ask).label:
                return MINE
            return OPEN if self._in_review(ask) else OTHERS
        if self.store.own_entry(ask, who.name).label:
            return MINE
        return OPEN if self.store.open_rows(ask) else OTHERS

    def _state(self, who: PageUser, screen: Screen) -> str:
        states = {self._ask_state(who, ask) for ask in screen.asks}
        return next(state for state in (OPEN, MINE, OTHERS) if state in states)

    def _view(self, who: PageUser, number: int | None) -> dict[str, Any]:
        asks = [] if number is None else self.screens[number].asks
        return {
            "annotator": self.store.display_name(who.name),
            "number": number,
            "asks": [
                {"index": index, **self._describe(who, ask)}
                for index, ask in enumerate(asks)
                if not who.is_reviewer or self._in_review(ask)
            ],
            **self._progress(who),
        }

    def _progress(self, who: PageUser) -> dict[str, int]:
        asks = [ask for screen in self.screens for ask in screen.asks]
        states = [self._ask_state(who, ask) for ask in asks]
        own = states.count(MINE)
        if who.is_reviewer:
            return {"done": own, "total": own + states.count(OPEN), "own": own}
        total = sum(len(ask.rows) for ask in asks)
        left = sum(len(self.store.open_rows(ask)) for ask in asks)
        return {"done": total - left, "total": total, "own": own}

    def _said(self, who: PageUser, ask: ScreenQuestion) -> dict[str, str]:
        entry = self.store.final_entry(ask) if who.is_reviewer else self.store.own_entry(ask, who.name)
        return {"label": ask.question.display_label(entry.label), "note": entry.note}

    def _describe(self, who: PageUser, ask: ScreenQuestion) -> dict[str, Any]:
        """Only a reviewer sees what others have said."""
        voices = [
            {
                "annotator": each.annotator,
                "label": ask.question.display_label(each.label),
                "note": each.note,
            }
            for each in (self.store.votes(ask) if who.is_reviewer else ())
        ]
        state = self._ask_state(who, ask)
        return ask.question.describe() | self._said(who, ask) | {"state": state, "voices": voices}

    def step(self, who: PageUser, origin: int | None, *, back: bool) -> dict[str, Any]:
        """The neighbouring screen, passing over those that are others' business."""
        start = len(self.screens) if origin is None else origin
        numbers = range(start - 1, -1, -1) if back else range(start + 1, len(self.screens))
        found = (n for n in numbers if self._state(who, self.screens[n]) != OTHERS)
        return self.show(who, next(found, origin))

    def list_screens(self, who: PageUser) -> list[dict[str, Any]]:
        """Every screen that the person may pick, with their own labels and notes."""
        return [
            {
                "number": number,
                "task": screen.task,
                "title": screen.title,
                "state": state,
                "said": [self._said(who, ask) for ask in screen.asks],
            }
            for number, screen in enumerate(self.screens)
            if (state := self._state(who, screen)) != OTHERS or not who.is_reviewer
        ]
