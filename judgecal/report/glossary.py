"""The words that a page explains, and where each is first met."""

import re
from collections.abc import Iterable, Iterator

from judgecal.report.document import (
    Block,
    IntervalChart,
    ReportTable,
    StackedBarChart,
    TimelineChart,
)
from judgecal.results.audit import Audit

Term = tuple[str, str]
SHARED = {
    "corrected": "What the labels would give if every output had one. Quote this one.",
    "kappa": "Agreement beyond what chance gives: 1 is perfect, and 0 is chance.",
    "alpha": "The people's agreement beyond chance: 1 is perfect, and 0 is chance.",
    "unscored": "The judge gave no verdict.",
    "measured": "The judge's own figure, on the outputs that it scored.",
    "joint": "An interval made wider, to hold for all the comparisons at once.",
    "unproven": "The labels cannot tell yet whether the judge can be trusted.",
    "weak": "The judge is shown to miss too much of a real difference, or to be too far off.",
    "s": "How often the judge passes an output that the labels pass.",
    "f": "How often the judge passes an output that the labels fail.",
}
OF_AGENTS = SHARED | {
    "ranks": "The places that an agent could really hold. All the ranges hold together.",
    "s − f": "How much of a real difference the judge shows: 1 is all of it, and 0 is none.",
    "slope": "How much of a real difference the judge shows: 1 is all of it, and 0 is none.",
    "offset": "The judge's figure minus the people's, on the same outputs.",
    "tilted": "The judge is shown to favour one agent over another.",
    "tilt": "The gap that the judge would show between two equally good agents.",
    "excess": "The judge's gap minus the labels' gap, on the same outputs.",
    "favour": "What the judge gives one agent over another beyond its due, in a gap's units.",
    "rescaled": "The measured gap divided by s − f. It is right only if there is no tilt.",
    "reverse tilt": "How much better people rate one agent than the other, at the same verdict.",
    "from length": "The part of the tilt that the outputs' lengths account for.",
    "survive": "The judge's gap is clear of zero, and so is the corrected one, on that side.",
    "unscored": "The judge gave no verdict. For a gap: what those outputs add to it.",
}
OF_PAIRS = {
    "s": "How often the judge gives an agent the win where people do.",
    "f": "How often the judge gives an agent the win where people give it the loss.",
}
OF_CLASSES = {
    "s": "How often the judge gives a class where people do.",
    "f": "How often the judge gives a class where people give another.",
}
OF_SCORES = {
    "s": "The judge's score for an output that people rate at the top.",
    "f": "The judge's score for an output that people rate at the bottom.",
}
OF_ONE_PRODUCT = (
    ("TPR", "Of the outputs that people pass, the share that the judge passes. Also recall."),
    ("TNR", "Of the outputs that people fail, the share that the judge fails."),
    ("precision", "Of the outputs that the judge passes, the share that people pass."),
    ("F1", "The harmonic mean of TPR and precision."),
    ("Pearson", "How closely the scores follow the labels on a line: 1 is perfectly."),
    ("Spearman", "How closely the scores put outputs in the labels' order: 1 is perfectly."),
    *SHARED.items(),
)
OF_A_COMPARISON = (
    ("p", "The chance of a gap this large if the two were equally good."),
    ("uncorrected", "The judge's own figure. Its errors and any favour are still in it."),
    ("corrected", SHARED["corrected"]),
    ("bootstrap", "A second interval, from drawing the tasks again. It is only a check."),
    ("unscored", SHARED["unscored"]),
)


def named(*names: str) -> list[Term]:
    """Some of an audit's terms."""
    return [(name, (OF_AGENTS | SHARED)[name]) for name in names]


def of_audit(audit: Audit) -> list[Term]:
    """The terms of an audit of several agents, with s and f as its outcome has them."""
    own = {}
    if audit.categories:
        own = OF_CLASSES
    elif audit.outcome.n_outputs > 1:
        own = OF_PAIRS
    elif audit.judge_outcome.continuous or audit.outcome.continuous:
        own = OF_SCORES
    return list((OF_AGENTS | own).items())


class Glossary:
    """Hands out each term once, when a page first uses it."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self._left = dict(terms)

    def copy(self) -> "Glossary":
        """For a folded section. A reader may skip it, so what it explains is explained again."""
        return Glossary(self._left.items())

    def in_text(self, text: str) -> list[Term]:
        """The terms that this text is the first to use, unless it explains them itself."""
        met = [term for term in self._left if _pattern(term, "").search(text)]
        new = [(term, self._left.pop(term)) for term in met]
        return [(term, meaning) for term, meaning in new if not _pattern(term, ":").search(text)]

    def in_block(self, block: Block) -> list[Term]:
        """The same for a table or a chart."""
        is_users_own = isinstance(block, ReportTable) and block.searchable
        words = () if is_users_own else _words_of(block)
        used = "\n".join([*words, block.title]).replace(":", "")  # Only a note can explain a term.
        return self.in_text(f"{used}\n{block.note}")


def _pattern(term: str, then: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w'/.-]){re.escape(term)}(?![\w/-]){then}", re.IGNORECASE)


def _words_of(block: Block) -> Iterator[str]:
    if isinstance(block, ReportTable):
        yield from block.columns
        yield from (cell for row in block.rows for cell in row)
    elif isinstance(block, IntervalChart):
        yield from (*block.series, block.axis, *(name for name, _ in block.rows))
    elif isinstance(block, StackedBarChart):
        yield from (*block.parts, block.total)
    elif isinstance(block, TimelineChart):
        yield from (name for name, values in block.lines.items() if any(values))
        yield block.band[0]
