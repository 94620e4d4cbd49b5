"""Notices about what a comparison leaves out, or takes on trust."""

from collections.abc import Iterator

from judgecal.analysis.comparing.paired import PairedGap
from judgecal.messages import Notice, count, listing


def comparison_warnings(paired: PairedGap) -> Iterator[Notice]:
    """What the comparison leaves out, or takes on trust."""
    study, agents = paired.study, paired.agents
    yield from study.data.notices
    yield from study.sampling.notices
    yield from study.annotator_warnings()
    for domain in agents.domains:
        if own := domain.subset.n_tasks - agents.n_shared:
            yield Notice(
                "unshared_tasks", f"Left out, as only {domain.name} ran them: {count(own, 'task')}."
            )
    lost = [
        f"{n:,} of {a.name}"
        for a in dict.fromkeys(agents.compared)
        if (n := len(a.items) - len(a.scored.items))
    ]
    if lost:
        yield Notice("unscored", f"Unscored runs: {listing(lost)}. Intervals allow for them.")
    if lost and len(study.judges) > 1:
        message = "A run is unscored unless every judge scored it. Choose judges with `judge`."
        yield Notice("unscored_by_some", message)
    if not paired.corrected_view and paired.n_contradicted:
        yield Notice(
            "labels_for_one_agent",
            f"Only one agent has labels, and {paired.n_contradicted:,} of them differ from the "
            "judge. Label the other agent too, so that the gap can be corrected.",
        )
    if not paired.corrected_view:
        message = "The grader is unchecked: without labels for both agents, any tilt is in the gap."
        yield Notice("unchecked_grader", message)
