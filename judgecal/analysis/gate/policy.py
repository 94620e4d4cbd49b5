"""A gate's policy: its schema, its rules, and the study that it asks for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isclose
from pathlib import Path
from typing import Any, cast

from judgecal.analysis.gate.engine import NAMES, GateRule, JsonSchema, is_ordered
from judgecal.analysis.gate.evidence import GateEvidence
from judgecal.analysis.gate.rules import RULES
from judgecal.checks import parse_confidence, parse_proportion, select_name, select_names
from judgecal.data.dataset import Dataset
from judgecal.data.options import LabelOptions
from judgecal.estimation.study import Study
from judgecal.ingest.direction import require_direction, stated_directions
from judgecal.ingest.project import Project
from judgecal.ingest.project_schema import (
    AMOUNT,
    DEFINITIONS,
    NAME,
    SHARED_SETTINGS,
    VALUE_FACTS,
    object_schema,
)
from judgecal.ingest.tables import read_table
from judgecal.io.documents import read_document
from judgecal.io.table import Table
from judgecal.messages import InputError, Message, listing, quoted
from judgecal.sampling.identify import with_certainty_items

SETTINGS_SCHEMA: dict[str, JsonSchema] = {
    "version": {"const": 1, "description": "This judgecal reads policies of version 1."},
    "event": {"type": "string"},
    "baseline": NAME,
    "candidate": NAME,
    "judge": NAME,
    **VALUE_FACTS,
    "confidence": AMOUNT,
    "agent": NAMES,
    "split": {"enum": ["holdout", "tune"]},
    "min_s_minus_f": AMOUNT,
    "max_favour": AMOUNT,
    "max_offset": AMOUNT,
    "exact_grader": {"type": "boolean"},
    "finite_population": {"type": "boolean"},
    "inventory": {"type": "string", "description": "Name a table of the expected cases."},
    "planned": object_schema(
        {
            "tasks": {"type": "integer", "minimum": 1},
            "runs": {"type": "integer", "minimum": 1},
            "labels": {"type": "integer", "minimum": 0},
        },
        minProperties=1,
    ),
}
"""The schema of each key of a policy other than `rules`."""


def policy_schema() -> dict[str, Any]:
    """The JSON Schema of a policy, with a key for each registered rule.

    The package ships a copy as schemas/policy.json, for editors and other tools.
    """
    rules = object_schema(
        {rule.key: {**rule.schema, "examples": [rule.example]} for rule in RULES},
        minProperties=1,
        description=f"Give at least one rule, from {listing([r.key for r in RULES], len(RULES))}.",
    )
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "description": "A policy needs rules. docs/gate.md describes them.",
        **object_schema({**SETTINGS_SCHEMA, "rules": rules}, required=["rules"]),
        "$defs": DEFINITIONS,
    }


@dataclass(frozen=True, eq=False)
class GatePolicy:
    """A policy, given as a file or as its contents. `overrides` replace some of its settings."""

    source: Path | Mapping[str, Any]
    overrides: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The policy's contents, checked against the schema."""
        return {**read_document(self.source, "policy", policy_schema()), **self.overrides}

    def with_project(
        self, project: Project, tables: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The overrides with a project's settings for what the policy leaves open, and the tables.

        Raises:
            InputError: If the project contradicts the policy.
        """
        written = GatePolicy(self.source).settings
        filled = project.fill({**tables, **self.overrides}, SETTINGS_SCHEMA, tables)
        overrides = {key: value for key, value in filled.items() if key not in tables}
        for key in sorted(overrides.keys() & written.keys() - self.overrides.keys()):
            if _conflict(key, written[key], value := overrides.pop(key)):
                raise InputError(
                    "The policy gives {key} as {written}, and {project} as {value}. Make them "
                    "agree, or remove it from the project file.",
                    key=key,
                    written=quoted(written[key]),
                    project=project.path,
                    value=quoted(value),
                )
            if isinstance(value, dict) and isinstance(written[key], dict):
                overrides[key] = value | written[key]
        return overrides, {name: filled.get(name) for name in tables}

    @cached_property
    def rules(self) -> list[GateRule]:
        """The rules that it states, in the order of the registry."""
        return [rule for rule in RULES if rule.key in self.settings["rules"]]

    def value_of(self, rule: GateRule) -> Any:
        """What the policy says under one of its rules."""
        return self.settings["rules"][rule.key]

    @property
    def options(self) -> LabelOptions:
        """The settings that say how to read the verdicts and labels."""
        names = LabelOptions.__annotations__
        return cast(LabelOptions, {k: v for k, v in self.settings.items() if k in names})

    @property
    def inventory_path(self) -> Path | None:
        """The table of expected cases, if there is one. It is relative to the policy's file."""
        folder = self.source.parent if isinstance(self.source, Path) else Path()
        return folder / self.settings["inventory"] if "inventory" in self.settings else None

    def evidence_in(self, data: Dataset) -> GateEvidence:
        """The evidence that the rules will read. Raises `InputError` if they cannot be applied."""
        for rule in self.rules:
            if not rule.accepts(data):
                raise _inapplicable_rule_error(rule, data)
        require_direction(data, self.options)
        named = self._named_agents(data)
        study = self._study(data, named)
        return GateEvidence.gather(study, self.settings, named, self._read_inventory())

    def _named_agents(self, data: Dataset) -> list[int]:
        """The baseline, if there is one, and the candidate. A policy on the judge needs neither."""
        names = [self.settings[key] for key in ("baseline", "candidate") if key in self.settings]
        subjects = {rule.subject for rule in self.rules}
        if ("baseline" in self.settings or "comparison" in subjects) and len(set(names)) < 2:
            raise InputError(
                "The policy compares two agents. Name a baseline and a different candidate."
            )
        if "candidate" in subjects and not names:
            if len(data.agents) > 1:
                raise InputError(
                    "Name the policy's candidate, from {agents}.", agents=listing(data.agents, 30)
                )
            return [0]
        return [select_name(data.agents, name, "agent") for name in names]

    def _study(self, data: Dataset, named: list[int]) -> Study:
        """The study of the named agents, or else of those that `agent` lists, or else of all."""
        settings, is_comparison = self.settings, len(named) == 2
        if named and "agent" in settings:
            raise InputError("The policy names a candidate, so remove its key agent.")
        agents = sorted(named) or select_names(data.agents, settings.get("agent"), "agent")
        pairs = [(named[0], named[1])] if is_comparison else data.items.pairs_among(agents)
        confidence = parse_confidence(settings.get("confidence", 0.95))
        study = Study.from_options(
            data, agents, pairs, settings.get("judge"), self.options, confidence
        )

        # Labels that a rule asks for were not drawn at random, so they stand for no other task.
        sampling = study.sampling
        required = {task for r in self.rules for task in r.tasks_to_label(self.value_of(r))}
        if required:
            is_required = data.items.task.codes_in(sorted(required)) >= 0
            sampling = with_certainty_items(sampling, is_required, data, self.options)
        return replace(study, sampling=sampling, always_paired=is_comparison)

    def _read_inventory(self) -> Table | None:
        if not self.inventory_path:
            return None
        inventory = read_table(self.inventory_path, "inventory")
        inventory.require("task")
        return inventory


def _conflict(key: str, written: Any, other: Any) -> bool:
    """Whether two values of a setting differ by more than their spelling."""
    if SHARED_SETTINGS.get(key) == AMOUNT:
        return not isclose(parse_proportion(written, key), parse_proportion(other, key))
    if key == "higher_is":
        ours, theirs = (stated_directions({"higher_is": each}) for each in (written, other))
        is_one_direction = len({*ours.values(), *theirs.values()}) == 1
        return not (is_one_direction or theirs.items() <= ours.items())
    if key == "value":
        return any(written.get(word, meaning) != meaning for word, meaning in other.items())
    if key in ("scale", "label_scale"):
        written, other = (re.sub(r"\s*(to|–)\s*", "-", each) for each in (written, other))
    return bool(written != other)


def _inapplicable_rule_error(rule: GateRule, data: Dataset) -> InputError:
    grades = data.verdicts.outcome.style.description
    if not data.same_outcome:
        grades += f", and people {data.labels.outcome.style.description}"
    if not is_ordered(data):
        advice = Message("give every class as a pass or a fail, with `value`")
    elif data.items.pairwise:
        advice = Message("remove it: a pair has a winner, and no failure")
    elif data.items.parts and data.labels.outcome.binary:
        grades += " for each part"
        advice = Message("write rollup: all, so that each output passes or fails")
    else:
        advice = Message("say which scores pass, with `pass_at` and `label_pass_at`")
    return InputError(
        "The rule {key} cannot be applied: the judge gives {grades}. In the policy, {advice}.",
        key=rule.key,
        grades=grades,
        advice=advice,
    )
