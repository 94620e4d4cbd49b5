"""Questions on a terminal, and their absence anywhere else."""

import os
import select
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

from judgecal.cli import main
from judgecal.cli.analyses import compare
from judgecal.cli.invocation import with_choice
from judgecal.cli.questions import in_plain_words
from tests.cli.test_project import JUDGE_CODE, PROJECT, write_harmful, write_spreadsheet
from tools.generate import ROOT

COMPARE = ["compare", "v.csv", "--baseline", "old", "--candidate", "new"]


@pytest.fixture
def answer(monkeypatch):
    """Run a command as if on a terminal, and type these lines."""
    for module in ("judgecal.cli", "judgecal.cli.setup"):
        monkeypatch.setattr(f"{module}.on_a_terminal", lambda: True)

    def run(words, *lines, code=0):
        typed = "".join(f"{line}\n" for line in lines)
        result = CliRunner().invoke(main, words, input=typed, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run


def on_pseudo_terminal(words, dialogue, stdout=None):
    """Run the command, and type each reply once its cue is shown. Return the code and the text."""
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    take_terminal = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0)"
    default_signal = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    code = f"{take_terminal}; {default_signal}; import judgecal.__main__"
    process = subprocess.Popen(
        [sys.executable, "-c", code, *words],
        stdin=theirs,
        stdout=stdout or theirs,
        stderr=theirs,
        start_new_session=True,
        env=os.environ | {"PYTHONPATH": str(ROOT), "COLUMNS": "60", "NO_COLOR": "1"},
    )
    os.close(theirs)
    shown, start, dialogue = b"", 0, list(dialogue)
    try:
        while select.select([ours], [], [], 60)[0] and (more := os.read(ours, 4096)):
            shown += more
            if dialogue and dialogue[0][0].encode() in shown[start:]:
                if (reply := dialogue.pop(0)[1]) == "\x03":
                    time.sleep(1)  # Python misses a signal that comes just before it reads.
                os.write(ours, reply.encode())
                start = len(shown)
    except OSError:  # Linux reports the end of the output so.
        process.wait(60)
    finally:
        process.kill()
        os.close(ours)
    assert not dialogue, shown
    return process.wait(), shown.decode()


def facts():
    return yaml.safe_load(PROJECT.read_text())["tables"]


@pytest.mark.slow
def test_a_question_is_asked_once_on_a_terminal(cli):
    write_harmful()
    dialogue = [("Choose 1-4: ", "9\n"), ("Choose 1-4: ", "1\n"), ("[Y/n]: ", "\n")]
    code, shown = on_pseudo_terminal(COMPARE, dialogue)
    assert code == 0
    assert "judge_harmful" in shown.partition("1. A yes, a pass or a high grade is bad")[0]
    assert facts() == {"v.csv": {"higher_is": "worse"}}
    cli(*COMPARE)


@pytest.mark.slow
@pytest.mark.parametrize("key", ["\x03", "\x04"], ids=["Ctrl-C", "Ctrl-D"])
def test_leaving_a_question_gives_the_commands(key):
    write_harmful()
    code, shown = on_pseudo_terminal(COMPARE, [("Choose 1-4: ", key)])
    assert (code, "Traceback" in shown, PROJECT.exists()) == (2, False, False)
    assert "--candidate new --higher-is worse" in shown


@pytest.mark.slow
def test_nothing_is_asked_if_the_output_is_piped():
    write_harmful()
    code, shown = on_pseudo_terminal([*COMPARE, "--json", "-"], [], stdout=subprocess.DEVNULL)
    assert (code, "Choose" in shown) == (2, False)


def test_the_columns_can_be_picked_where_none_is_found(answer, cli):
    rows = {"k": range(40), "x": ["ja", "nein"] * 20, "z": ["\x1b[2J[red]" + "長" * 99] * 40}
    pd.DataFrame(rows).to_csv("t.csv", index=False)
    words = ["audit", "t.csv", "--column", "verdict=absent", "--value", "ja=pass"]
    shown = answer([*words, "--value", "nein=fail"], 1, 2, "", 1, "", 1, "y")
    assert "\x1b[2J" not in shown
    assert r"\x1b[2J[red]" in shown
    assert "長" * 40 not in shown
    assert facts()["t.csv"]["columns"] == {"verdict": "x", "task": "k", "label": "", "agent": ""}


def test_init_can_be_told_the_columns_of_a_table_to_grade(answer, cli):
    write_spreadsheet()
    pd.read_csv("support.csv").assign(model="m").to_csv("support.csv", index=False)
    Path("checks.py").write_text(JUDGE_CODE)
    answer(["init", "support.csv"], 2, 2, 3, "", "", 1, "", 1, "python:checks.py:grade", "")
    columns = {"output": "Customer message", "prompt": "Bot Answer", "task": "Ticket #"}
    assert facts()["support.csv"]["columns"] == columns | {"agent": ""}
    cli("run", "support.csv", "-o", "verdicts.csv")
    cli("sample", "verdicts.csv", "--outputs", "support.csv", "--budget", 9, "-o", "sheet.csv")
    assert pd.read_csv("sheet.csv")["output"].str.startswith("How long").all()


def test_picked_columns_replace_the_projects(answer, cli):
    write_harmful()
    PROJECT.write_text("tables:\n  v.csv:\n    columns: {label: renamed}  # ours\n")
    answer(["audit", "v.csv"], 1, 3, "", 1, 2, "y")
    columns = {"verdict": "judge_harmful", "task": "task", "agent": "agent"}
    assert facts() == {"v.csv": {"columns": columns}}
    assert "# ours" in PROJECT.read_text()


def test_each_file_keeps_its_own_columns(answer, cli):
    grades = ["pass", "fail", "pass"] * 10
    pd.DataFrame({"a": range(30), "g": grades}).to_csv("one.csv", index=False)
    pd.DataFrame({"b": range(30), "g": grades}).to_csv("two.csv", index=False)
    words = ["audit", "one.csv", "two.csv"]
    answer([*words, "--column", "verdict=absent"], 1, 2, 1, "", 2, 1, "", "y")
    assert facts() == {
        "one.csv": {"columns": {"verdict": "g", "task": "a"}},
        "two.csv": {"columns": {"label": "g", "task": "b"}},
    }
    cli(*words)


def test_the_labels_direction_is_kept_with_their_own_file(answer, cli):
    write_harmful(column="verdict")
    table = pd.read_csv("v.csv")
    table["label"] = 1 - table.pop("verdict")
    table.to_csv("l.csv", index=False)
    answer(["audit", "v.csv", "l.csv"], 1, "y")
    sides = {name: list(entry["higher_is"]) for name, entry in facts().items()}
    assert sides == {"v.csv": ["verdict"], "l.csv": ["label"]}
    assert "verdict=" in cli("audit", "v.csv", "l.csv").stderr


@pytest.mark.parametrize("last", [["n"], []], ids=["declined", "end of input"])
def test_a_gates_exit_code_survives_the_offer_to_save(answer, last):
    write_harmful()
    policy = "baseline: old\ncandidate: new\nexact_grader: true\nrules: {gap: {margin: 2%}}\n"
    Path("policy.yaml").write_text(policy)
    assert "add: --higher-is worse" in answer(["gate", "policy.yaml", "v.csv"], 1, *last, code=1)
    assert not PROJECT.exists()


def test_init_asks_for_the_judge_of_a_table_with_no_verdicts(answer, cli):
    write_spreadsheet()
    Path("checks.py").write_text(JUDGE_CODE)
    Path("judge.txt").write_text("{Bot Answer}")
    judge = "python:checks.py:grade"
    answer(["init", "support.csv"], 1, "gpt", judge, "absent.txt", "judge.txt", "")
    columns = {"task": "Ticket #", "prompt": "Customer message", "output": "Bot Answer"}
    assert facts() == {"support.csv": {"columns": columns}}
    assert yaml.safe_load(PROJECT.read_text())["run"] == {"judge": judge, "prompt": "judge.txt"}
    cli("run", "support.csv", "-o", "verdicts.csv")


def test_init_asks_for_the_direction_and_the_draw(answer):
    write_harmful()
    table = pd.read_csv("v.csv")
    table.assign(human_harmful=table["judge_harmful"][::3]).to_csv("v.csv", index=False)
    answer(["init", "v.csv"], 1, 1, code=2)
    assert not PROJECT.exists()
    answer(["init", "v.csv"], 1, 1, 1)
    assert facts()["v.csv"].items() >= {"higher_is": "worse", "labels_drawn": "random"}.items()


def test_an_offered_command_repeats_no_flag():
    typed = ["--higher-is=a=worse", "--value", "x=pass", "--value", "y=fail", "--", "--scale"]
    choice = {"higher_is": {"a": "worse", "b": "better"}, "value": {"y": "none"}}
    assert " ".join(with_choice(typed, choice, compare)) == (
        "--value x=pass --higher-is a=worse --higher-is b=better --value y=none -- --scale"
    )


def test_choices_show_only_the_directions_that_differ():
    choices = [{"higher_is": {"a": "worse", "b.label": word}} for word in ("worse", "better")]
    assert in_plain_words(choices) == [
        f"A yes, a pass or a high grade from people for 'b' is {word}" for word in ("bad", "good")
    ]
