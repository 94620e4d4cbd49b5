"""Rubrics: what a judge, or a person who labels, is asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from judgecal.data.outcomes import Outcome
from judgecal.io.documents import read_document
from judgecal.messages import InputError, listing, quoted

RubricSource = str | PathLike[str] | Mapping[str, Any]
_PACKAGE = Path(__file__).resolve().parents[1]
READY = next(path for path in (_PACKAGE / "rubrics", _PACKAGE.parent / "rubrics") if path.is_dir())
"""The ready rubrics: inside the package in a wheel, and beside it in a checkout."""


@dataclass(frozen=True)
class Rubric:
    """A rubric's text. docs/judges.md describes the fields."""

    name: str
    question: str
    checks: list[str]
    needs: list[str] = field(default_factory=list)
    pass_if: str | None = None
    scale: dict[str, str] | None = None
    prefer: str | None = None
    categories: list[str] | dict[str, str] = field(default_factory=list)
    version: int = 1

    def instructions(self, outcome: Outcome) -> str:
        """The question, the checks, and the rule for this outcome."""
        written = getattr(self, outcome.rubric_key)
        if not written:
            raise InputError(
                f"The rubric {quoted(self.name)} has no '{outcome.rubric_key}'. Add one to use it "
                f"for {outcome.style.description}."
            )
        checks = "\n".join(f"{i}. {check}" for i, check in enumerate(self.checks, 1))
        each = " for each of the two outputs" if outcome.n_outputs == 2 else ""
        return f"{self.question}\n\nEstablish{each}:\n{checks}\n\n{outcome.instruction(written)}"


def _ready() -> dict[str, Path]:
    return {path.stem: path for path in sorted(READY.glob("*.yaml"))}


def rubric_file(name: str | PathLike[str]) -> Path:
    """The file of a ready rubric, or the one that is named."""
    return _ready().get(str(name), Path(name))


def read_rubric(source: RubricSource) -> Rubric:
    """Read a rubric from a file, from a mapping, or by the name of a ready one."""
    if isinstance(source, Mapping):
        return Rubric(**read_document(source, "rubric"))
    path = rubric_file(source)
    if not path.exists():
        raise InputError(
            f"There is no rubric {quoted(source)}. Give a YAML file, or one of {listing(_ready())}."
        )
    return Rubric(**read_document(path, "rubric"))
