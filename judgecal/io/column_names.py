"""What the words in a column's name suggest. To teach judgecal a name, add a word here."""

import re
from collections.abc import Iterable

from judgecal.io.sources import ROLES


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ANNOTATORS = _words(
    "annotator annotators ann rater raters labeller labeler reviewer worker coder author expert "
    "annot anno labellers labelers reviewers coders experts annotateur anotador"
)
"""Several columns with such a word are several people, whatever else their names say."""
CONSENSUS = _words("consensus adjudicated majority final resolved")
REFERENCES = _words("gold golden truth true gt ground expected oracle")
"""These mark people's labels, unless the file shows them to be the product's right answers."""
POSSESSIVES = _words("my mine me your")
PEOPLE = (
    ANNOTATORS
    | REFERENCES
    | POSSESSIVES
    | _words(
        "human humans people person manual hand sme teacher clinician doctor annotation consensus "
        "adjudicated annotations mensch manuell humain humaine humano humana umano"
    )
)
PREDICTIONS = _words("predicted prediction predictions pred model")
"""Beside a column that is plainly a judge's, one with such a word is the product's own answer."""
JUDGES = PREDICTIONS | _words(
    "judge judges judged llm ai auto automated automatic machine grader evaluator scorer "
    "autorater gpt juez juge juiz giudice"
)
AVERAGES = _words("mean avg average median")
GRADES = _words(
    "verdict verdicts label labels score scores grade rating judgment judgement result decision "
    "winner preference pick choice pass passed fail correct success reward value class outcome "
    "assessment eval evaluation y evaluations ratings judgments judgements bewertung urteil "
    "etiqueta puntuación"
)
"""These say that a column holds grades, and not what of."""
REPLIES = _words("text output response reply")
"""After a word for grades, as in `eval_text`, these say no more."""
RUNS = _words("run runs trial trials repeats")
VERSIONS = RUNS | _words(
    "v old new baseline base prev previous current before after original revised tuned strict "
    "lenient small large mini primary secondary first second third pro flash turbo"
)
"""With these, or with a number or a model's name, columns differ by judge and not by criterion."""
DISAGREES = _words("disagree disagrees disagreed disagreement mismatch")
AGREES = DISAGREES | _words("agree agrees agreed agreement match matches matched aligned")
REVIEWS = _words("verified reviewed checked confirmed validated")
"""A yes under such a name may mean that the output is good, the judge right, or the row seen."""
OVERRIDES = _words("override overrides overridden correction corrected")
FAULTS = _words(
    "fail fails failed failure wrong incorrect bad hallucinated hallucination toxic unsafe "
    "violation flagged"
)
"""Under such a name, true is bad."""
FILLERS = _words("was is per with to vs by did")
GRADER_KINDS = _words("source rater judge grader annotator evaluator labeler labeller who by type")
GRADER_IDS = ANNOTATORS | {"human", "judge", "grader", "evaluator", "model", "run"}
"""An id with such a word says who graded, or when."""
SUMMARIES = _words("average mean avg total totals sum overall summary")
SECTIONS = _words("metadata meta config")
"""An object with such a key is a report in sections, and not rows by their ids."""
CHECKS = _words("correct right success ok result status")
"""A column with such a name may only say whether two others are equal."""
IDS = _words(
    "id idx index uid uuid qid key no number case user conv conversation session thread document "
    "doc trace sample"
)
REASONS = _words("reason reasons rationale explanation critique justification")
EXPLANATIONS = REASONS | {"reasoning"}
"""A judge's reasons. Reasoning is apart, as it may name a criterion too."""
NOTES = _words("note notes comment comments")
REMARKS = REASONS | NOTES | {"feedback"}
METADATA = _words(
    "confidence conf prob probability latency cost tokens time ms seconds timestamp date at error "
    "errors name version source raw prompt diff delta difference "
    "threshold weight count n std pct split round turn type example period"
)
NON_GRADES = IDS | REMARKS | METADATA
"""A column whose name ends in one of these holds no grade."""

ID_ALIASES = {
    "task": "task_id question_id sample_id prompt_id item_id example_id instance_id case_id "
    "problem_id test_id qid uid item task_name; id",
    "agent_a": "model_a system_a model_1 generator_1",
    "agent_b": "model_b system_b model_2 generator_2",
    "agent": "agent_name agent_id system system_name variant policy generator model model_name",
    "run": "epoch trial attempt rollout run_id seed",
}
TEXT_ALIASES = {
    "prompt": "question input instruction query user_input",
    "output": "response completion prediction answer model_output system_output"
    "; messages transcript",
    "reference": "target expected expected_output gold ground_truth reference_answer",
}
OTHER_ALIASES = {
    "judge": "judge_model judge_name grader evaluator scorer",
    "annotator": "rater labeller labeler reviewer worker worker_id annotator_id rater_id"
    "; labeled_by labelled_by annotated_by reviewed_by rated_by",
    "explanation": "reason; reasoning; rationale",
    "criterion": "criteria dimension metric aspect rubric criterion_name criterion_id",
}
"""For each role, the usual whole names. Those after a semicolon count only failing the rest."""
ALIASES = ID_ALIASES | TEXT_ALIASES | OTHER_ALIASES
KNOWN_NAMES = {*ROLES, "key", *re.findall(r"\w+", " ".join(ALIASES.values()))}
SUFFIX = re.compile(r"(?<=\w{4})(an(ce|t)|en(ce|cy|t)|acy|ate|ity|ty|ing|ed|ion)$")
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")


def normalise_name(name: str) -> str:
    """A column's name, with case, spaces and hyphens made alike."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def name_words(name: str) -> tuple[str, ...]:
    """The words and numbers of a name, in lower case. An instruction in brackets is left out."""
    return tuple(word.lower() for word in WORD.findall(re.sub(r"\([^)]*[/|,–-][^)]*\)", "", name)))


def stem(word: str) -> str:
    """A word without its ending, so that relevance goes with relevant."""
    return SUFFIX.sub("", word.removesuffix("ness"))


def join_words(words: Iterable[str]) -> str:
    """Some words of a name as a name again. A letter keeps its number, as in q1."""
    return re.sub(r"(?<![^_])([^\W\d])_(?=\d)", r"\1", "_".join(words))


def is_id_name(name: str) -> bool:
    """Whether a name is that of an id of what was graded, and not of who graded it."""
    words = name_words(name)
    return bool(words) and words[-1] in IDS and GRADER_IDS.isdisjoint(words)


def is_text_name(name: str) -> bool:
    """Whether a name is a usual one for the prompt, the output or the reference."""
    return any(normalise_name(name) in re.findall(r"\w+", names) for names in TEXT_ALIASES.values())


def looks_like_header(name: str) -> bool:
    """Whether a name is one that a header would have."""
    words = set(name_words(name))
    short = 0 < len(words) <= 4 and len(name) < 40
    is_a_grade = len(words) == 1 and words <= {"true", "pass", "fail", "correct", "passed", "y"}
    hinted = short and not is_a_grade and bool(words & (PEOPLE | JUDGES | GRADES))
    return normalise_name(name) in KNOWN_NAMES or hinted
