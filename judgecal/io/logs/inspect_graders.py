"""Which models graded for each scorer of an Inspect log."""

import re
from collections import Counter, defaultdict
from typing import Any

from judgecal.io.json_files import Record
from judgecal.io.logs.log import dig

BUILT_IN = "model_graded"
RELEASE_DATE = re.compile(r"-(\d{4}-\d\d-\d\d|\d{8}|\d{4})$")


class InspectGraders:
    """Gathers what one log says of its graders, a sample at a time.

    The answer is one for the whole log, since a scorer need not call its model on every sample.
    """

    def __init__(self, about: Record) -> None:
        self._agent: str = about["model"]
        self._roles: Record = about.get("model_roles") or {}
        self._scorers = _by_score_name(about.get("scorers") or [])
        self._called: dict[str, set[str]] = defaultdict(set)
        self._replied: dict[str, set[str]] = defaultdict(set)

    def observe(self, sample: Record) -> None:
        """Take note of the models that a sample's scorers used."""
        for scorer, models in _calls_by_scorer(sample.get("events") or []).items():
            self._called[scorer] |= models
        for scorer, score in (sample.get("scores") or {}).items():
            if dig(score, "metadata", "grading") is not None:
                self._replied[scorer] |= _model_names(dig(score, "metadata", "grading", 1, "model"))

    def is_model_graded(self, scorer: str) -> bool:
        """Whether a scorer asks a model, even one that the log does not name."""
        return BUILT_IN in scorer or scorer in self._replied or bool(self.models(scorer))

    def models(self, scorer: str) -> list[str]:
        """A scorer's models, by the best evidence there is. Empty for code, and if unknown."""
        declared = self._scorers.get(scorer, {})
        found = (
            self._called.get(scorer)
            or self._configured_models(declared.get("name", ""), declared.get("options") or {})
            or {self._full_name(name) for name in self._replied.get(scorer, ())}
            or self._default_models(scorer)
        )
        return sorted(found)

    def _configured_models(self, name: str, options: Record) -> set[str]:
        """The models in a scorer's options: by name, by role or in the scorers that it wraps."""
        if models := _model_names(options.get("model")):
            return models
        role = options.get("model_role", "grader" if BUILT_IN in name else None)
        role_name = role.get("name") if isinstance(role, dict) else role
        models = _model_names(self._roles.get(role_name or ""))
        for option in options.values():
            for inner in option if isinstance(option, list) else [option]:
                if dig(inner, "type") == "scorer":
                    models |= self._configured_models(inner["name"], inner.get("params") or {})
        return models

    def _full_name(self, name: str) -> str:
        """A reply names its model without the provider, and often with a date."""
        spellings = {name, RELEASE_DATE.sub("", name)}
        known = [self._agent, *sorted(_model_names(list(self._roles.values())))]
        return next((model for model in known if model.partition("/")[2] in spellings), name)

    def _default_models(self, scorer: str) -> set[str]:
        """Inspect's own scorers ask the agent when they are given neither a model nor a role."""
        if BUILT_IN in scorer and scorer in self._scorers:
            return {self._agent}
        if BUILT_IN in scorer or scorer in self._replied:
            return _model_names(self._roles.get("grader"))
        return set()


def _by_score_name(scorers: list[Record]) -> dict[str, Record]:
    """A scorer that is used twice gives the scores `name` and `name1`."""
    uses: Counter[str] = Counter()
    named = {}
    for scorer in scorers:
        name = scorer["name"].rpartition("/")[2]
        named[f"{name}{uses[name] or ''}"] = scorer
        uses[name] += 1
    return named


def _model_names(model: Any) -> set[str]:
    """The names in a model as Inspect saves it: a name, an object, or a list of either."""
    if isinstance(model, list):
        return {name for each in model for name in _model_names(each)}
    if isinstance(model, dict):
        return _model_names(model.get("model"))
    return {model} if model and isinstance(model, str) else set()


def _calls_by_scorer(events: list[Record]) -> dict[str, set[str]]:
    """The models called within each scorer's span or, in older logs, its step."""
    calls: dict[str, set[str]] = {}
    scorer_of_span: dict[str | None, str] = {}
    scorer_of_step = None
    for event in events:
        kind, is_scorer = event.get("event"), event.get("type") == "scorer"
        if kind == "span_begin" and event.get("parent_id") in scorer_of_span:
            scorer_of_span[event["id"]] = scorer_of_span[event["parent_id"]]
        elif kind == "span_begin" and is_scorer:
            scorer_of_span[event["id"]] = event["name"]
            calls[event["name"]] = set()  # In a log that was scored again, the last time stands.
        elif kind == "step" and is_scorer:
            scorer_of_step = event["name"] if event.get("action") == "begin" else None
        elif kind == "model":
            scorer = scorer_of_span.get(event.get("span_id"), scorer_of_step)
            if scorer:
                calls.setdefault(scorer, set()).update(_model_names(event.get("model")))
    return calls
