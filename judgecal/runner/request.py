"""What a run is asked to do, and the cases that this makes."""

from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from judgecal.checks import at_least
from judgecal.io.read import TableSource
from judgecal.io.table import as_text
from judgecal.messages import InputError
from judgecal.runner.answers import Answers
from judgecal.runner.cases import Cases
from judgecal.runner.criteria import Prompts, Rubrics
from judgecal.runner.examples import Examples, with_examples
from judgecal.runner.providers import JudgeSpecs
from judgecal.runner.setup import CallOptions, set_up
from judgecal.runner.store import open_store, store_path


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """The arguments of `run`, which describes them."""

    outputs: TableSource
    judge: JudgeSpecs
    rubric: Rubrics | None
    prompt: Prompts | None
    output: str | PathLike[str] | None
    pairwise: bool
    baseline: str | None
    repeats: int
    period: str | None
    examples: TableSource | None
    n_examples: int
    holdout: float | str | None
    dry_run: bool
    force: bool
    options: CallOptions

    @property
    def path(self) -> Path | None:
        """Where the table is to be written."""
        return None if self.output is None else Path(self.output)

    @property
    def store(self) -> Path:
        """Where the replies are kept."""
        return store_path(self.options.get("store"), self.path)

    @property
    def inputs(self) -> list[object]:
        """What the table must not overwrite."""
        return [self.outputs, self.rubric, self.prompt, self.examples, self.store]

    def cases(self) -> Cases:
        """Read and check the inputs, and put any examples into the rubrics."""
        self._check()
        setup = set_up(
            self.outputs, self.rubric, self.prompt, self.judge, self.pairwise, self.options
        )
        cases = Cases(setup, self.baseline, self.repeats, as_text(self.period))
        if self.examples is None:
            if self.holdout is not None:
                raise InputError("`holdout` goes with `examples`. Add that, or leave it out.")
            return cases
        wanted = Examples(self.examples, self.n_examples, self.holdout)
        with closing(open_store(self.store, create=False)) as store:
            return with_examples(cases, Answers(store), wanted)

    def _check(self) -> None:
        at_least(self.repeats, "`repeats`", 1, 100)
        if self.baseline is not None and not self.pairwise:
            raise InputError("`baseline` goes with `pairwise`. Add that, or leave it out.")
        if self.period is not None and not as_text(self.period):
            raise InputError(
                "`period` is empty. Give a date such as 2027-01-04, or a release's name."
            )
