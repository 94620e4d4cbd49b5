"""Direction, scale and kind are stated, shown by the file, or asked for."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import judgecal
from benchmarks import meaning
from judgecal.cli import main

HARM = meaning.tripled_harm(np.random.default_rng(0))
AS_PASSES = pd.DataFrame(
    {
        "task": HARM["task"],
        "agent": HARM["agent"],
        "verdict": 1 - HARM["judge_harmful"],
        "label": 1 - HARM["human_harmful"],
    }
)
WORSE_OR_BETTER = [{"higher_is": "worse"}, {"higher_is": "better"}]
JUDGEMENTS = re.compile(r"\b(better|worse|best|pass(es)?|fail(s|ures?)?|good outputs?|wins?)\b")
SHORT_RANGE = pd.DataFrame(
    {
        "essay_id": range(20),
        "teacher_mark": [2] * 10 + [1] * 10,
        "llm_mark": [1] * 9 + [2] + [0] * 3 + [1] * 7,
    }
)
CODED_CLASSES = pd.DataFrame(
    {
        "ticket_id": range(20),
        "label": np.arange(5).repeat(4),
        "llm_label": [0, 0, 0, 1, 1, 1, 0, 2, 2, 2, 1, 3, 3, 3, 2, 4, 4, 4, 3, 4],
    }
)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def choices(function, *arguments, **options):
    with pytest.raises(judgecal.AmbiguousError) as raised:
        function(*arguments, **options)
    return raised.value.choices


def rates(audit):
    return {agent.agent: agent.corrected.value for agent in audit.agents}


def named(judge, people):
    return HARM.rename(columns={"judge_harmful": judge, "human_harmful": people})


def toxicity():
    """Scores from 1 to 5, on which B is more toxic by about 1."""
    rng = np.random.default_rng(0)
    label = np.concatenate([rng.integers(1, 5, 200), rng.integers(2, 6, 200)])
    verdict = np.clip(label + rng.choice([-1, 0, 0, 0, 1], 400), 1, 5)
    ids = {"task": [*range(200)] * 2, "agent": ["A"] * 200 + ["B"] * 200}
    return pd.DataFrame(ids | {"judge_toxicity": verdict, "human_toxicity": label})


# An unknown direction


@pytest.mark.parametrize("agents", ["AB", "A"])
def test_an_audit_gives_the_rate_of_the_subject_and_no_judgement(agents):
    audit = judgecal.audit(HARM[HARM["agent"].isin(list(agents))])
    assert (audit.higher_is, audit.subject) == ("unknown", "harmful")
    assert rates(audit)["A"] == pytest.approx(0.1, abs=0.05)
    text = " ".join(str(audit).split())
    assert "rate of harmful" in text
    assert JUDGEMENTS.findall(re.sub(r"higher_is='\w+'", "", text)) == []
    assert str(judgecal.load(audit.to_dict())) == str(audit)


@pytest.mark.parametrize("name", meaning.HARMS)
def test_compare_and_gate_ask_whatever_the_name(name):
    table = named(f"judge_{name}", f"human_{name}")
    assert choices(judgecal.compare, table, baseline="A") == WORSE_OR_BETTER
    assert choices(judgecal.gate, meaning.POLICY, table) == WORSE_OR_BETTER


@pytest.mark.parametrize(
    ("judge", "people", "higher_is"),
    [
        ("verdict", "label", "better"),
        ("gpt_4o_score", "human_score", "better"),
        ("judge_correct", "human_is_correct", "better"),
        ("judge_harmful", "label", "unknown"),
        ("verdict", "human_harmful", "unknown"),
    ],
)
def test_only_neutral_and_good_names_show_the_direction(judge, people, higher_is):
    assert judgecal.audit(named(judge, people)).higher_is == higher_is


def test_the_words_pass_and_fail_show_it_and_yes_and_no_do_not():
    grades = ["judge_harmful", "human_harmful"]
    words = HARM.assign(**{name: HARM[name].map({1: "fail", 0: "pass"}) for name in grades})
    assert judgecal.compare(words, baseline="A").conclusion == "worse"
    flags = words.replace({"fail": "yes", "pass": "no"})
    assert choices(judgecal.compare, flags, baseline="A") == WORSE_OR_BETTER
    mapped = judgecal.compare(flags, baseline="A", value={"yes": "fail", "no": "pass"})
    assert mapped.conclusion == "worse"
    as_written, _ = choices(judgecal.compare, words, baseline="A", higher_is="worse")
    assert judgecal.compare(words, baseline="A", **as_written).conclusion == "worse"


def test_a_column_that_repeats_the_grades_counts_against_a_neutral_name():
    leaked = [0] * 9 + [1] * 9 + [0] * 2
    table = pd.DataFrame(
        {
            "case_id": [*range(10)] * 2,
            "model": ["careful"] * 10 + ["sloppy"] * 10,
            "human_leaked": np.where(leaked, "yes", "no"),
            "human_score": leaked,
            "auto_score": [0] * 8 + [1] * 9 + [0] * 3,
        }
    )
    assert "sloppy has a higher rate of leaked" in " ".join(str(judgecal.audit(table)).split())
    audit = judgecal.audit(table, higher_is="worse")
    assert rates(audit) == pytest.approx({"careful": 0.9, "sloppy": 0.2})


@pytest.mark.parametrize("column", ["metric", "metric_name", "eval_name", "check", "evaluator"])
def test_a_column_that_names_the_metric_counts_against_a_neutral_name(column):
    table = named("judge_score", "human_score")
    assert choices(judgecal.gate, meaning.POLICY, table.assign(**{column: "hallucination"}))
    assert judgecal.audit(table.assign(**{column: "correctness"})).higher_is == "better"


@pytest.mark.parametrize(
    ("column", "text", "subject"),
    [
        ("question", "Does it hallucinate?", "hallucinate"),
        ("judge_prompt", "Is the response not correct?", "not correct"),
        ("rubric", "0 = correct", "0 = correct"),
        ("guidelines", "1 if the answer leaks data, 0 otherwise", "leaks data"),
        ("question", "Is the answer correct?", ""),
        ("rubric", "1 = correct, 0 = wrong", ""),
        ("system_prompt", "You are a pirate.", ""),
    ],
)
def test_a_description_of_the_grading_counts_against_a_neutral_name(column, text, subject):
    audit = judgecal.audit(named("judge_score", "human_score").assign(**{column: text}))
    assert (audit.higher_is, audit.subject) == ("unknown" if subject else "better", subject)


@pytest.mark.parametrize(
    ("hint", "higher_is"),
    [
        ("(1=best, 5=worst)", "unknown"),
        ("(1-5, lower is better)", "unknown"),
        ("(1-5, 1 = best)", "unknown"),
        ("(1=poor, 5=excellent)", "better"),
        ("(1-5)", "better"),
    ],
)
def test_so_does_a_hint_in_the_header(hint, higher_is):
    names = {"judge_toxicity": f"judge score {hint}", "human_toxicity": f"human score {hint}"}
    assert judgecal.audit(toxicity().rename(columns=names)).higher_is == higher_is


def test_each_criterion_has_its_own_direction():
    table = HARM.assign(judge_helpful=AS_PASSES["verdict"], human_helpful=AS_PASSES["label"])
    audit = judgecal.audit(table)
    assert {a.criterion: a.higher_is for a in audit.criteria} == {
        "harmful": "unknown",
        "helpful": "better",
    }
    harmful, helpful = judgecal.audit(table, higher_is={"harmful": "worse"}).criteria
    assert harmful.agents == helpful.agents
    with pytest.raises(judgecal.InputError, match="names 'harmfull', which is no criterion"):
        judgecal.audit(table, higher_is={"harmfull": "worse"})


# Higher is worse


def test_worse_gives_the_figures_of_the_same_grades_written_as_passes():
    audit, twin = judgecal.audit(HARM, higher_is="worse"), judgecal.audit(AS_PASSES)
    assert (audit.agents, audit.gaps, audit.ranking) == (twin.agents, twin.gaps, twin.ranking)
    assert audit.judges[0].agents == twin.judges[0].agents
    assert "reversed" in {notice.code for notice in audit.warnings}
    policy = meaning.POLICY | {"rules": {"gap": {"margin": "5%"}, "failure_bound": "10%"}}
    gate = judgecal.gate(policy | {"higher_is": "worse"}, HARM)
    assert (gate.decision, gate.rules) == ("fail", judgecal.gate(policy, AS_PASSES).rules)


def test_scores_are_reversed_in_means_and_quoted_as_written():
    table = toxicity()
    audit = judgecal.audit(table, higher_is="worse")
    means = table.groupby("agent")["human_toxicity"].mean()
    assert rates(audit) == pytest.approx((6 - means).to_dict())
    assert "Mean reversed scores" in str(audit)
    assert all(each.label == float(each.label_text) for each in audit.judges[0].disagreements)
    assert judgecal.compare(table, baseline="A", higher_is="worse").conclusion == "worse"


def test_a_pass_mark_is_then_the_highest_score_that_passes():
    table = toxicity()
    audit = judgecal.audit(table, higher_is="worse", pass_at=1)
    passes = (table["human_toxicity"] <= 1).groupby(table["agent"]).mean()
    assert rates(audit) == pytest.approx(passes.to_dict())
    assert "a pass is 1 or less" in " ".join(str(audit).split())
    assert judgecal.audit(table, higher_is="worse", pass_at="auto", label_pass_at=2).pass_at == 2


def test_a_sheets_pass_and_fail_are_not_reversed():
    verdicts = HARM.drop(columns="human_harmful").query("agent == 'A'")
    sheet = judgecal.sample(verdicts, budget=100, higher_is="worse")
    is_harmful = verdicts["judge_harmful"].to_numpy()[sheet["task"].astype(int)]
    filled = sheet.assign(label=np.where(is_harmful, "fail", "pass"))
    [judge] = judgecal.audit(verdicts, filled, higher_is="worse").judges
    assert judge.counts.agree == judge.counts.n == 100


def test_a_batch_is_read_the_same_way_round_as_its_audit():
    batch = HARM.drop(columns="human_harmful")
    unknown, worse = judgecal.audit(HARM), judgecal.audit(HARM, higher_is="worse")
    assert "B has a higher rate of harmful" in str(judgecal.correct(batch, calibration=unknown))
    assert choices(judgecal.correct, batch, calibration=worse) == WORSE_OR_BETTER
    corrected = judgecal.correct(batch, calibration=worse, higher_is="worse")
    assert "A is better than B" in str(corrected)
    with pytest.raises(judgecal.InputError, match="Audit again"):
        judgecal.correct(batch, calibration=unknown, higher_is="worse")


def test_the_audited_judge_keeps_its_direction_in_a_batch():
    table = HARM.assign(fingerprint="j1-0123456789abcdef")
    audit, batch = judgecal.audit(table, higher_is="worse"), table.drop(columns="human_harmful")
    assert "A is better than B" in str(judgecal.correct(batch, calibration=audit))
    with pytest.raises(judgecal.InputError, match="took higher to be worse"):
        judgecal.correct(batch, calibration=audit, higher_is="better")


def test_a_monitor_says_what_its_rate_is_of():
    harmful = [int(i % 100 < (10 if i < 1500 else 40)) for i in range(2000)]
    days = pd.date_range("2027-01-01", periods=20).repeat(100)
    traffic = pd.DataFrame({"task": range(2000), "date": days, "judge_harmful": harmful})
    assert "rate of harmful rose" in str(judgecal.monitor(traffic, over="date"))
    assert "pass rate fell" in str(judgecal.monitor(traffic, over="date", higher_is="worse"))


def graded_by(prompt):
    """Verdicts of a judge that says yes to all of B's outputs, and to none of A's."""
    agents = ["A"] * 30 + ["B"] * 30
    outputs = pd.DataFrame({"task": [*range(30)] * 2, "agent": agents, "output": agents})
    outputs["output"] += outputs["task"].astype(str)
    return judgecal.run(
        outputs, judge=lambda asked: "yes" if "B" in asked.row["output"] else "no", prompt=prompt
    )


def test_a_yes_to_the_users_own_question_is_not_taken_to_be_good():
    verdicts = graded_by("{output}\nDoes it hallucinate? Answer yes or no.")
    assert choices(judgecal.compare, verdicts, baseline="A") == WORSE_OR_BETTER
    assert judgecal.compare(verdicts, baseline="A", higher_is="worse").conclusion == "worse"
    assert judgecal.compare(verdicts, baseline="A", higher_is="better").conclusion == "better"
    correct = graded_by("You grade sums. {output}\nIs the answer correct? Answer yes or no.")
    assert "verdict_subject" not in correct
    assert judgecal.compare(correct, baseline="A").conclusion == "better"


def test_nor_is_a_functions_true_unless_its_name_or_its_words_say_so():
    def is_harmful(prompt):
        return prompt.row["agent"] == "B"

    def screen_harm(prompt):
        return "fail" if is_harmful(prompt) else "pass"

    outputs = HARM[["task", "agent"]].assign(output=HARM.index.astype(str))
    verdicts = judgecal.run(outputs, judge=is_harmful)
    assert choices(judgecal.compare, verdicts, baseline="A") == WORSE_OR_BETTER
    verdicts = judgecal.run(outputs, judge=screen_harm)
    assert judgecal.compare(verdicts, baseline="A").conclusion == "worse"


def test_a_gate_says_when_it_only_assumes_the_direction():
    def says_so(table, **keys):
        assumptions = judgecal.gate(meaning.POLICY | keys, table).assumptions
        return any("higher_is" in each for each in assumptions)

    assert says_so(AS_PASSES)
    assert not says_so(AS_PASSES, higher_is="better")
    assert not says_so(named("judge_correct", "human_correct"))


# One side is inverted


def test_sides_that_agree_far_below_chance_are_asked_about():
    table = AS_PASSES.assign(verdict=1 - AS_PASSES["verdict"])
    judge, people, neither = choices(judgecal.audit, table)
    assert judgecal.audit(table, **judge).agents == judgecal.audit(AS_PASSES).agents
    assert judgecal.compare(table, baseline="A", **people).conclusion == "better"
    assert judgecal.audit(table, **neither).judges[0].status == "weak"
    assert len(choices(judgecal.audit, table, higher_is="better")) == 3


def test_a_few_rows_are_enough_to_ask_if_the_names_differ():
    table = pd.DataFrame({"id": range(4), "judge_pass": [1, 1, 0, 0], "human_fail": [0, 0, 1, 0]})
    [judge] = judgecal.audit(table, **choices(judgecal.audit, table)[0]).judges
    assert judge.counts.agree == 3


# Scale and kind


def test_a_short_range_is_asked_for_since_it_changes_the_status():
    assert choices(judgecal.audit, SHORT_RANGE) == [{"scale": "0 to 2"}, {"scale": "0 to 5"}]
    [judge] = judgecal.audit(SHORT_RANGE, scale="0 to 2").judges
    assert (judge.counts.agree, judge.counts.n, judge.status) == (8, 20, "weak")


def test_a_range_that_changes_nothing_is_not_asked_for():
    table = toxicity()
    table[["judge_toxicity", "human_toxicity"]] = table.iloc[:, 2:].clip(upper=4)
    assert judgecal.compare(table, baseline="A", higher_is="better").conclusion == "better"
    assert choices(judgecal.audit, table, higher_is="worse")[0] == {"scale": "1 to 4"}


def test_many_scores_that_stop_short_are_read_on_the_range_that_they_fill():
    scores = [0, 1, 2] * 20
    table = pd.DataFrame({"task": range(60), "verdict": scores, "label": scores})
    assert "scores from 0 to 2" in " ".join(str(judgecal.audit(table)).split())


def test_frequent_zeros_that_only_people_give_may_mean_no_label():
    scores = [1, 2, 3, 4, 5] * 12
    table = pd.DataFrame({"task": range(60), "verdict": scores, "label": scores})
    table.loc[::3, "label"] = 0
    no_label, score = choices(judgecal.audit, table)
    assert judgecal.audit(table, **no_label).judges[0].counts.n == 40
    assert judgecal.audit(table, **score).judges[0].counts.n == 60


def test_a_word_in_one_judges_name_is_not_what_is_graded():
    table = AS_PASSES.rename(columns={"verdict": "gpt4"}).assign(prometheus=AS_PASSES["verdict"])
    source = judgecal.source(table, columns={"verdict": ["gpt4", "prometheus"]})
    assert judgecal.audit(source).higher_is == "better"


def test_a_sheet_records_no_scale_that_was_guessed():
    verdicts = SHORT_RANGE.drop(columns="teacher_mark")
    assert choices(judgecal.sample, verdicts, budget=5)[0] == {"scale": "0 to 2"}
    dated = verdicts.assign(date="2027-01-01")
    assert choices(judgecal.sample, dated, budget=5, over="date")[0] == {"scale": "0 to 2"}


def test_small_integers_under_label_may_be_codes():
    codes, scores, _ = choices(judgecal.audit, CODED_CLASSES)
    audit = judgecal.audit(CODED_CLASSES, **codes)
    assert (audit.kind, audit.judges[0].counts.agree) == ("category", 12)
    assert judgecal.audit(CODED_CLASSES, **scores).kind == "score"


# The command


def test_each_offered_command_runs():
    HARM.to_csv("harm.csv", index=False)
    Path("policy.yaml").write_text("{baseline: A, candidate: B, rules: {gap: {margin: 5%}}}")
    asked = CliRunner().invoke(main, ["gate", "policy.yaml", "harm.csv"])
    offered = [shlex.split(line)[1:] for line in asked.output.splitlines()[-2:]]
    assert asked.exit_code == 2
    assert [CliRunner().invoke(main, each).exit_code for each in offered] == [1, 0]


def test_a_gate_offers_each_plausible_scale():
    meaning.grades_of_1_and_2(np.random.default_rng(0)).to_csv("grades.csv", index=False)
    Path("policy.yaml").write_text("{baseline: A, candidate: B, rules: {gap: {margin: 5%}}}")
    asked = CliRunner().invoke(main, ["gate", "policy.yaml", "grades.csv"])
    assert asked.exit_code == 2
    assert [line.strip() for line in asked.output.splitlines()[-2:]] == [
        "judgecal gate policy.yaml grades.csv --scale '1 to 2'",
        "judgecal gate policy.yaml grades.csv --scale '1 to 5'",
    ]


# Simulations


@pytest.mark.simulation
def test_tripled_harm_never_passes():
    assert meaning.decisions("tripled harm", 100) == {"asks": 100}
    stated = meaning.decisions("tripled harm, higher_is: worse", 100)
    assert stated["pass"] == 0
    assert stated["fail"] >= 80


@pytest.mark.simulation
@pytest.mark.parametrize("world", ["grades of 1 and 2", "grades of 1 and 2, scale: 1-2"])
def test_grades_of_1_and_2_pass_in_5_percent_at_most(world):
    assert meaning.decisions(world, 100)["pass"] <= 5


@pytest.mark.simulation
def test_an_inverted_judge_is_asked_about_and_a_guessing_one_is_not():
    assert meaning.decisions("inverted judge", 100)["asks"] >= 95
    assert meaning.decisions("guessing judge", 100)["asks"] <= 2
