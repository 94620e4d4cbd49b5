"""What one judge gets right and another wrong, as from one version of a prompt to the next."""

from collections.abc import Iterator, Mapping

from judgecal.analysis.auditing import disagreements
from judgecal.analysis.auditing.contest import JudgeCandidate
from judgecal.analysis.auditing.selection import evenly_spaced
from judgecal.analysis.estimating.study import Study
from judgecal.results.choice import ChangedOutput, VerdictChanges
from judgecal.stats.arrays import Bools, Ints


def changes_between(study: Study, entrants: Mapping[int, JudgeCandidate]) -> VerdictChanges | None:
    """For just two judges, from the one that the table has first."""
    if len(entrants) != 2 or not study.data.same_outcome:
        return None
    calls, names = study.data.verdicts.calls, study.data.judges
    before, after = sorted(entrants, key=lambda judge: calls.row[calls.judge == judge].min())
    was_right, is_right = entrants[before].is_right, entrants[after].is_right
    unscored = study.data.verdicts.unscored_by_any([before, after])
    listed = (was_right != is_right) & study.reportable[study.labelled_items]
    return VerdictChanges(
        before=names[before],
        after=names[after],
        n_fixed=int((is_right & ~was_right).sum()),
        n_broken=int((was_right & ~is_right).sum()),
        n_unscored=int(((was_right != is_right) & unscored[study.labelled_items]).sum()),
        p=entrants[after].exact_p(entrants[before]),
        outputs=tuple(
            _changed_outputs(study, (before, after), study.labelled_items[listed], is_right[listed])
        ),
    )


def _changed_outputs(
    study: Study, judges: tuple[int, int], items: Ints, fixed: Bools
) -> Iterator[ChangedOutput]:
    """Those that broke come first."""
    order = fixed.argsort(kind="stable")[evenly_spaced(len(items), disagreements.MAX_LISTED)]
    first, second = (disagreements.disagreement_records(study, judge, items[order]) for judge in judges)
    for old, new, is_fixed in zip(first, second, fixed[order], strict=True):
        yield ChangedOutput(
            *(new.task, new.agent, new.opponent, new.run, bool(is_fixed), new.label_text),
            *(old.verdict_text, new.verdict_text, old.explanation, new.explanation),
            prompt=new.prompt,
            reference=new.reference,
            output=new.output,
        )
