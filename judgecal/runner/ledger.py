"""The running account of a job: replies saved, errors met and money spent."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from judgecal.io.table import as_text, replace_surrogates
from judgecal.runner.answers import Answers
from judgecal.runner.calls import Grader
from judgecal.runner.providers.base import Reply, StopError, Usage
from judgecal.runner.store import Saved


@dataclass
class Tally:
    """Progress so far. `errors` counts failed attempts, those that were retried too."""

    total: int
    done: int = 0
    errors: int = 0
    spent: float | None = None
    waiting_for: str = ""


@dataclass
class Ledger:
    """Saves replies, and lets a call start only if its worst cost still fits under `max_cost`."""

    answers: Answers
    tally: Tally
    max_cost: float | None
    on_progress: Callable[[Tally], None]
    started: float = field(default_factory=time.time)
    _reserved: list[float] = field(default_factory=list)
    _changed: asyncio.Event = field(default_factory=asyncio.Event)

    def fits(self, cost: float) -> bool:
        """Whether this much more could be spent, even if every call under way costs its worst."""
        committed = (self.tally.spent or 0.0) + sum(self._reserved) + cost
        return self.max_cost is None or committed <= self.max_cost

    def over_budget(self) -> StopError:
        """The error for a call that does not fit."""
        return StopError(
            f"The next call could pass `max_cost` ${self.max_cost:g}. Raise it, lower "
            "`max_tokens`, or run again to spend as much again."
        )

    async def reserve(self, cost: float) -> None:
        """Set money aside for a call, waiting for others to end if that could make room."""
        while not self.fits(cost):
            if not self._reserved:
                raise self.over_budget()
            self._changed.clear()
            await self._changed.wait()
        self._reserved.append(cost)

    def release(self, cost: float) -> None:
        """Give back what `reserve` set aside."""
        self._reserved.remove(cost)
        self._changed.set()

    def charge(self, grader: Grader, usage: Usage | None, worst: float) -> float | None:
        """Add a call's cost to what was spent. One that states no usage counts as `worst`."""
        if not grader.tariff:
            return None
        cost = grader.tariff.charge(usage) if usage else None
        if cost is not None or worst:
            self.tally.spent = (self.tally.spent or 0.0) + (worst if cost is None else cost)
        return cost

    def record(self, grader: Grader, key: str, reply: Reply, worst: float) -> None:
        """Pay for a reply and save it."""
        cost = self.charge(grader, reply.usage, worst if reply.text else 0.0)
        text, failure = replace_surrogates(reply.text), as_text(reply.unscored)
        saved = Saved(text, failure, cost, reply.seconds, time.time())
        self.answers.store.save(key, saved, self.started)
        self.tally.done += 1
        if failure or grader.reader.read(text, "").unscored:
            self.tally.errors += 1
        self.on_progress(self.tally)
