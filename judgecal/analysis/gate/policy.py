"""A policy's terms, and the study that they ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from judgecal.checks import confidence_level, pick, pick_one
from judgecal.data.dataset import Dataset
from judgecal.data.options import LabelOptions
from judgecal.estimation.study import Study
from judgecal.ingest.mapping import YES_IS_A_PASS
from judgecal.ingest.tables import read_table
from judgecal.io.documents import read_document
from judgecal.io.table import Table
from judgecal.messages import InputError, listing
from judgecal.results.audit import Thresholds
from judgecal.sampling.identify import with_certainty_items

PAIR_RULES = ("gap", "critical_tasks", "guardrails", "segments")


@dataclass(frozen=True, eq=False)
class GatePolicy:
    """A policy file, or its contents."""

    source: Path | Mapping[str, Any]

    @cached_property
    def terms(self) -> dict[str, Any]:
        """All that it says, checked against the schema."""
        return read_document(self.source, "policy")

    @property
    def rules(self) -> Mapping[str, Any]:
        """Its rules, by name."""
        return cast(Mapping[str, Any], self.terms["rules"])

    @property
    def options(self) -> LabelOptions:
        """How to read the verdicts and labels."""
        known = LabelOptions.__annotations__
        return cast(LabelOptions, {key: v for key, v in self.terms.items() if key in known})

    @property
    def inventory_path(self) -> Path | None:
        """Where the expected cases are listed, if they are."""
        folder = self.source.parent if isinstance(self.source, Path) else Path()
        return folder / self.terms["inventory"] if "inventory" in self.terms else None

    def inventory(self) -> Table | None:
        """The expected cases, if they are listed."""
        if not self.inventory_path:
            return None
        table = read_table(self.inventory_path, "inventory")
        table.require("task")
        return table

    def named_agents(self, data: Dataset) -> list[int]:
        """The baseline, if there is one, and the candidate."""
        terms = self.terms
        names = [terms[key] for key in ("baseline", "candidate") if key in terms]
        compares = "baseline" in terms or any(rule in self.rules for rule in PAIR_RULES)
        if compares and len(set(names)) < 2:
            raise InputError(
                "The policy compares two agents. Name a baseline and another candidate."
            )
        if not names and "failure_bound" in self.rules:
            if len(data.agents) > 1:
                raise InputError(f"Name the policy's candidate, from {listing(data.agents, 30)}.")
            return [0]
        return [pick_one(data.agents, name, "agent") for name in names]

    def study(self, data: Dataset) -> Study:
        """The study of the named agents, or else of those that `agent` lists, or of all."""
        _check_outcomes(data, self.rules)
        _check_direction(data, self.terms)
        terms, named = self.terms, self.named_agents(data)
        if named and "agent" in terms:
            raise InputError("The policy names a candidate, so take out its agent.")
        agents = sorted(named) or pick(data.agents, terms.get("agent"), "agent")
        pairs = [(named[0], named[1])] if len(named) == 2 else data.items.pairs_among(agents)
        level = confidence_level(terms.get("confidence", 0.95))
        study = Study.from_options(data, agents, pairs, terms.get("judge"), self.options, level)
        critical = data.items.task.codes_in(sorted(self.rules.get("critical_tasks", ()))) >= 0
        return replace(
            study,
            sampling=with_certainty_items(study.sampling, critical, data, self.options),
            thresholds=Thresholds.read(terms),
            always_paired=len(named) == 2,
        )


def _check_direction(data: Dataset, terms: Mapping[str, Any]) -> None:
    """Stop if a yes may be the bad answer, which would turn every rule upside down."""
    is_settled = "value" in terms and all(n.code != "unused_value" for n in data.notices)
    if not is_settled and any(YES_IS_A_PASS in notice.message for notice in data.notices):
        raise InputError(
            "The columns of grades are named for a fault, so a yes may be a fail. Say what their "
            "words mean in the policy, as in value: {'true': fail, 'false': pass}."
        )


def _check_outcomes(data: Dataset, wanted: Mapping[str, Any]) -> None:
    """Stop at a rule that these verdicts and labels cannot be held to."""
    judge, people = data.verdicts.outcome, data.labels.outcome
    possible = {
        "gap": not people.no_mean_reason,
        "segments": not people.no_mean_reason,
        "critical_tasks": not people.no_mean_reason and data.same_outcome,
        "failure_bound": judge.binary and people.binary,
    }
    for rule in (rule for rule in wanted if not possible.get(rule, True)):
        given = judge.style.description + (
            "" if data.same_outcome else f", and people {people.style.description}"
        )
        advice = "say which scores pass, with `pass_at` and `label_pass_at`"
        if people.no_mean_reason:
            advice = "give every class as a pass or a fail, with `value`"
        elif data.items.pairwise:
            advice = "take it out: a pair has a winner, and no failure"
        raise InputError(
            f"The rule {rule} cannot be applied: the judge gives {given}. In the policy, {advice}."
        )
