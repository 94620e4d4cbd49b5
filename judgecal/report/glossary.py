"""The words that a page defines, and the tracking of where it first uses each."""

import re
from collections.abc import Iterable, Iterator

from judgecal.data.outcomes.direction import Direction
from judgecal.report.document import (
    Block,
    IntervalChart,
    ReportTable,
    StackedBarChart,
    Term,
    TimelineChart,
)

COMMON_TERMS = {
    "corrected": "What the labels would give if every output had one. Quote this one.",
    "kappa": "Agreement beyond chance: 1 is perfect, and 0 is chance.",
    "alpha": "The people's agreement beyond chance: 1 is perfect, and 0 is chance.",
    "unscored": "The judge gave no verdict.",
    "measured": "The judge's own figure, on the outputs that it scored.",
    "joint": "A simultaneous interval: it is widened so that all the comparisons hold together.",
    "unproven": "The labels cannot tell yet whether the judge can be trusted.",
    "weak": "The judge is shown to miss too much of a real difference, or to be too far off.",
    "s": "How often the judge passes an output that the labels pass. Also called TPR or recall.",
    "f": "How often the judge passes an output that the labels fail. The false positive rate.",
}
PRODUCT_TERMS = {
    "precision": "Of the outputs that the judge passes, the share that people pass.",
    "F1": "The harmonic mean of s and precision.",
    "Pearson": "The linear correlation of the scores with the labels: 1 is perfect.",
    "Spearman": "How closely the scores put outputs in the labels' order: 1 is perfect.",
} | COMMON_TERMS
AGENT_TERMS = COMMON_TERMS | {
    "ranks": "The places that an agent could really hold. All the ranges hold together.",
    "s − f": "How much of a real difference the judge detects: 1 is all of it, and 0 is none.",
    "slope": "How much of a real difference the judge detects: 1 is all of it, and 0 is none.",
    "offset": "The judge's figure minus the people's, on the same outputs.",
    "tilted": "The judge is shown to favour one agent over another.",
    "tilt": "The gap that the judge would show between two equally good agents.",
    "excess": "The judge's gap minus the labels' gap, on the same outputs.",
    "favour": "The unearned advantage that the judge gives one agent, in a gap's units.",
    "rescaled": "The measured gap divided by s − f. It is right only if there is no tilt.",
    "reverse tilt": "How much better people rate one agent than the other, at the same verdict.",
    "from length": "The part of the tilt that the outputs' lengths account for.",
    "survive": "The judge's gap and the corrected gap are both clear of zero, on the same side.",
    "unscored": "The judge gave no verdict. For a gap: what those outputs add to it.",
}
PAIR_TERMS = {
    "s": "How often the judge gives an agent the win where people do.",
    "f": "How often the judge gives an agent the win where people give it the loss.",
}
CLASS_TERMS = {
    "s": "How often the judge gives a class where people do.",
    "f": "How often the judge gives a class where people give another.",
}
SCORE_TERMS = {
    "s": "The judge's score for an output that people rate at the top.",
    "f": "The judge's score for an output that people rate at the bottom.",
}
UNKNOWN_DIRECTION_TERMS = {
    "s": "The judge's rate or score on the outputs that people give a yes, or the top score.",
    "f": "The judge's rate or score on the outputs that people give a no, or the bottom score.",
    "precision": "Where the judge says yes, how often people do.",
    "tilt": "The gap that the judge would show between two agents that are alike.",
    "tilted": "The judge is shown to overstate one agent against another.",
    "bias": "How much the judge overstates one agent against another, in a gap's units.",
    "reverse tilt": "How much higher people rate one agent than the other, at the same verdict.",
}


def for_direction(terms: Iterable[Term], direction: Direction) -> list[Term]:
    """These terms, reworded if a high grade is not known to be good."""
    reworded = {} if direction.is_known else UNKNOWN_DIRECTION_TERMS
    renamed = {"favour": "bias"} if reworded else {}
    named = ((renamed.get(word, word), meaning) for word, meaning in terms)
    return [(word, reworded.get(word, meaning)) for word, meaning in named]


def definitions(*words: str) -> list[Term]:
    """Some of an audit's terms, for another report."""
    known = AGENT_TERMS | COMMON_TERMS
    return [(word, known[word]) for word in words]


class Glossary:
    """Gives out each definition once, where a page first uses the word."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self._remaining = dict(terms)

    def copy(self) -> "Glossary":
        """A glossary for a folded section. A reader may skip that, so its words are not used up."""
        return Glossary(self._remaining.items())

    def in_text(self, text: str) -> list[Term]:
        """The terms that this text is the first to use, unless it defines them as 'word: …'."""
        used = [word for word in self._remaining if _contains(text, word)]
        terms = [(word, self._remaining.pop(word)) for word in used]
        return [term for term in terms if not _contains(text, term[0], followed_by=":")]

    def in_block(self, block: Block) -> list[Term]:
        """The terms that this table or chart is the first to use, unless its note defines them."""
        labels = "\n".join([*_labels(block), block.title]).replace(":", "")
        return self.in_text(f"{labels}\n{block.note}")


def _contains(text: str, word: str, followed_by: str = "") -> bool:
    pattern = rf"(?<![\w'/.-]){re.escape(word)}(?![\w/-]){followed_by}"
    return re.search(pattern, text, re.IGNORECASE) is not None


def _labels(block: Block) -> Iterator[str]:
    """The words in a table or chart. Those of users' own long texts do not count."""
    if isinstance(block, ReportTable) and not block.long_texts:
        yield from block.columns
        yield from (cell for row in block.rows for cell in row)
    elif isinstance(block, IntervalChart):
        yield from (*block.series, block.axis, *(label for label, _ in block.rows))
    elif isinstance(block, StackedBarChart):
        yield from (*block.parts, block.total)
    elif isinstance(block, TimelineChart):
        yield from (name for name, values in block.lines.items() if any(values))
        yield block.band[0]
