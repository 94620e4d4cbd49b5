"""The set-up that `run` and `probe` share: outputs, criteria and a fair panel of judges.

Everything is checked here, before any call is paid for.
"""

import json
import operator
from collections.abc import Container, Mapping
from dataclasses import dataclass

from judgecal.checks import check_range
from judgecal.data.masking import Masker
from judgecal.data.outcomes.kinds import MetOrNot
from judgecal.data.outputs import Outputs
from judgecal.ingest.inputs import read_outputs
from judgecal.ingest.tables import TableSource
from judgecal.io.families import family_of, normalise_family
from judgecal.messages import InputError, Notice, Option, listing, quoted
from judgecal.runner.calls import Grader
from judgecal.runner.checklists import CHECKLIST_RUBRIC, split_by_checklist
from judgecal.runner.criteria import build_criteria
from judgecal.runner.job import JobLimits
from judgecal.runner.options import CallOptions
from judgecal.runner.panel import agent_families, choose_panel
from judgecal.runner.prices import pricing_by_judge
from judgecal.runner.prompts import PresentedOutput, Question
from judgecal.runner.providers import judges_from
from judgecal.runner.providers.base import Judge, RequestSettings
from judgecal.runner.providers.server import ServerJudge

RESERVED_SETTINGS = {"model", "messages", "system", "stream", "n"}


@dataclass(frozen=True, eq=False)
class RunSetup:
    """Everything that a job needs except its calls."""

    outputs: Outputs
    questions: list[Question]
    graders: list[Grader]
    families: dict[str, str]
    limits: JobLimits
    mask: Masker
    notices: list[Notice]

    @property
    def paired(self) -> bool:
        """Whether the judges see two outputs."""
        return self.questions[0].paired

    @property
    def of_parts(self) -> bool:
        """Whether each of the `outputs` is one item of an output's checklist."""
        return isinstance(self.questions[0].outcome, MetOrNot)

    def present(self, item: int) -> PresentedOutput:
        """One output, for a judge."""
        return PresentedOutput(self.outputs, item, self.mask)


def set_up(
    source: TableSource,
    options: CallOptions,
    *,
    checklist: str | None = None,
    seed: int | None = None,
) -> RunSetup:
    """Read and check everything. Raises `InputError` for whatever would waste a call."""
    rubric, prompt, limits = options["rubric"], options["prompt"], _limits(options)
    judges = judges_from(options["judge"], _settings(options, seed), options["key_env"])
    _check_sampling(judges, options["temperature"], seed)
    of_parts = checklist is not None
    if of_parts and not (rubric or prompt) and any(isinstance(j, ServerJudge) for j in judges):
        rubric = CHECKLIST_RUBRIC
    outputs, notices = read_outputs(source, ["prompt"] if rubric else [])
    pairwise = options["pairwise"] or outputs.in_pairs
    if checklist is not None:
        if pairwise:
            raise InputError("`checklist` grades single outputs. Give no pairs, and no `pairwise`.")
        outputs, checklist_notices = split_by_checklist(outputs, checklist)
        notices += checklist_notices
    table = outputs.items.table
    criteria = build_criteria(rubric, prompt, judges, table, pairwise, options, of_parts=of_parts)
    questions = [criterion.question for criterion in criteria]
    if of_parts and (rubric or prompt) and not questions[0].shows("part"):
        raise InputError(
            "{name} does not show the judge the checklist's item. Put {{part}} in a prompt, or "
            "'needs: [part]' in a rubric, or give neither, for the built-in rubric.",
            name=quoted(questions[0].name),
        )
    notices += [notice for question in questions for notice in question.check(outputs)]

    stated = {name: normalise_family(word) for name, word in (options["family"] or {}).items()}
    agents = agent_families(outputs)
    known = [*agents, *(each.name for each in judges)]
    if unknown := stated.keys() - known:
        raise InputError(
            "`family` names {name}, which is not among {known}.",
            name=quoted(min(unknown)),
            known=listing(known, 30),
        )
    agents = {name: stated.get(name, family) for name, family in agents.items()}
    families = {each.name: stated.get(each.name, family_of(each.model)) for each in judges}
    panel, panel_notices = choose_panel(agents, families, options["allow_same_family"])

    has_names = bool({"agent", "model"} & set(outputs.items.table.columns))
    are_sides = outputs.in_pairs and list(agents) == ["A", "B"]
    if (are_sides or not has_names) and not stated:
        panel_notices = []  # Agents with no name have no family to warn about.
    chosen = [judge for judge in judges if judge.name in panel]
    prices = pricing_by_judge(judges, options["price"], limits.batch)
    _check_limits(limits, chosen, prices)
    graders = [
        Grader(
            judge=each,
            question=criterion.question,
            parser=criterion.parser_for(each),
            family=families[each.name],
            pricing=prices.get(each.name),
        )
        for criterion in criteria
        for each in chosen
    ]
    notices = [*notices, *panel_notices, *outputs.linked_image_notices()]
    return RunSetup(outputs, questions, graders, agents, limits, outputs.masker(), notices)


def _check_limits(limits: JobLimits, judges: list[Judge], priced: Container[str]) -> None:
    unpriced = [judge.name for judge in judges if judge.name not in priced]
    if limits.max_cost is not None and unpriced:
        raise InputError(
            "`max_cost` needs the price of {unpriced}. Give a model's with `price=(IN, OUT)`, "
            "in dollars per million tokens.",
            unpriced=listing(unpriced),
        )
    for judge in judges:
        if limits.batch and isinstance(judge, ServerJudge) and not judge.batch_requests:
            raise InputError(
                "judgecal sends no batches to {provider}. Leave out `batch`.",
                provider=judge.provider,
            )


def _limits(options: CallOptions) -> JobLimits:
    limits = JobLimits(
        options["concurrency"],
        options["retries"],
        options["max_cost"],
        options["batch"],
        options["ask_again"],
    )
    check_range(limits.concurrency, "`concurrency`", 1, 1000)
    check_range(limits.retries, "`retries`", 0, 100)
    check_range(limits.max_cost or 0, "`max_cost`", 0)
    return limits


def _check_sampling(judges: list[Judge], temperature: float | None, seed: int | None) -> None:
    """Refuse a sampling parameter that could not take effect."""
    models = [judge for judge in judges if isinstance(judge, ServerJudge)]
    if not models and (temperature is not None or seed is not None):
        raise InputError(
            "{option} is sent to models, and every judge is a function. Set it in the function.",
            option=Option("seed" if temperature is None else "temperature"),
        )
    if seed is not None and (lacking := [each.name for each in models if not each.takes_seed]):
        raise InputError(
            "There is no `seed` for {judges}: only openai: and azure: take one. Leave it out.",
            judges=listing(lacking),
        )


def _settings(options: CallOptions, seed: int | None) -> RequestSettings:
    """`temperature` and `seed` join `settings` unconverted, so either form has one fingerprint."""
    extra = dict(options["settings"] or {})
    if options["temperature"] is not None:
        check_range(options["temperature"], "`temperature`", 0)
        extra["temperature"] = options["temperature"]
    if seed is not None:
        extra["seed"] = operator.index(seed)
    settings = RequestSettings(
        options["max_tokens"], options["timeout"], extra, options["no_schema"]
    )
    check_range(settings.max_tokens, "`max_tokens`", 1)
    check_range(settings.timeout, "`timeout`", 0.01)
    for key in settings.extra:
        if (
            key in RESERVED_SETTINGS
            or key.startswith("max_")
            or (options["rubric"] and key == "response_format")
        ):
            raise InputError(
                "`settings` holds {key}, which judgecal sets itself. Leave it out.", key=quoted(key)
            )
    try:
        json.dumps(extra, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            "A setting is not JSON: {error}. Give numbers or text.", error=error
        ) from None
    if not isinstance(settings.extra.get("output_config", {}), Mapping):
        raise InputError(
            'In `settings`, output_config must be a JSON object, such as {"effort": "low"}.'
        )
    return settings
