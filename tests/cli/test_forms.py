import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from judgecal.io.seals import read_seal
from tests.helpers import graded, words

RESULTS = Path(__file__).parents[1] / "released" / "files" / "results"
TABLE = graded(a={"pp": 20, "pf": 10, "ff": 30}, b={"pp": 50, "ff": 10})
FIRST_GATE_RECORD = (
    "# Release gate\n\nb against a. At 95% confidence.\n\n**PASS.** b may go ahead.\n\n"
    "## Rules\n\n| rule | decision | why |\n|---|---|---|\n| gap | pass | It holds. |\n\n"
    "## Record\n\n| item | value |\n|---|---|\n| event | a pass |\n"
)


@pytest.fixture(autouse=True)
def table(no_real_service):
    TABLE.to_csv("t.csv", index=False)


def text_of(name):
    return Path(name).read_text(encoding="utf-8")


@pytest.mark.parametrize("form", ["markdown", "csv", "latex"])
def test_a_form_is_the_same_printed_written_and_from_python(cli, form):
    printed = cli("audit", "t.csv", f"--{form}", "-").stdout
    for _ in range(2):
        cli("audit", "t.csv", f"--{form}", "out")
    in_python = getattr(judgecal.audit("t.csv"), f"to_{form}")()
    as_command = in_python.replace(
        "judgecal.audit(verdicts).disagreements_frame()",
        "judgecal audit t.csv --disagreements disagreements.csv",
    )
    assert printed.splitlines() == as_command.splitlines()
    assert text_of("out").splitlines()[: len(printed.splitlines())] == printed.splitlines()
    assert read_seal(Path("out")).intact


@pytest.mark.parametrize("flag", ["--markdown", "--csv", "--latex"])
def test_a_file_that_was_added_to_needs_force(cli, flag):
    cli("audit", "t.csv", flag, "out")
    Path("out").write_text(mine := text_of("out") + "Checked.\n", encoding="utf-8")
    assert "--force" in cli("audit", "t.csv", flag, "out", code=2).stderr
    assert text_of("out") == mine
    cli("audit", "t.csv", flag, "out", "--force")
    assert "Checked" not in text_of("out")


def test_standings_with_a_column_of_the_users_are_kept(cli):
    cli("audit", "t.csv", "--csv", "s.csv")
    pd.read_csv("s.csv").assign(cost=1).to_csv("s.csv", index=False)
    assert "s.csv holds" in cli("audit", "t.csv", "--csv", "s.csv", code=2).stderr


def test_markdown_replaces_only_the_same_commands_markdown(cli):
    cli("audit", "t.csv", "--markdown", "a.md", "--json", "a.json")
    assert "(audit Markdown)" in cli("compare", "t.csv", "--markdown", "a.md", code=2).stderr
    assert "a.json holds" in cli("audit", "t.csv", "--markdown", "a.json", code=2).stderr
    assert "a.md holds" in cli("show", RESULTS / "gate.json", "--markdown", "a.md", code=2).stderr
    cli("show", "a.json", "--markdown", "a.md")


def test_a_gate_withdraws_a_record_of_the_first_release(cli):
    Path("g.md").write_text(FIRST_GATE_RECORD)
    cli("gate", "missing.yaml", "t.csv", "--markdown", "g.md", code=2)
    assert not Path("g.md").exists()


def test_what_is_sent_on_names_no_folder(cli):
    path = Path("acme corp", "t.csv").absolute()
    path.parent.mkdir()
    TABLE.rename(columns={"task": "question_id"}).to_csv(path, index=False)
    sent = cli("audit", path, "--json", "a.json", "--markdown", "-").stdout
    shown = [cli("show", "a.json", flag, "-").stdout for flag in ("--markdown", "--html")]
    for text in (sent, *shown, judgecal.audit(path).to_markdown()):
        assert "t.csv" in text
        assert "acme" not in text


def test_a_suggested_command_does_not_write_over_the_exports(cli):
    both = pd.concat([TABLE.assign(criterion=name) for name in "xy"])
    both.to_csv("t.csv", index=False)
    shown = cli("audit", "t.csv", "--csv", "s.csv", "--latex", "s.tex", "--svg", "charts").stdout
    assert shown.split("\n")[-2].strip() == "judgecal audit t.csv --criterion x"
    assert list(Path("charts").glob("*.svg"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", RESULTS / "gate.json", "--csv", "s.csv"], "no corrected standings"),
        (["counts", "3/3", "--latex", "s.tex"], "No such option"),
        (["show", "t.csv"], "t.csv"),
        (["show", "missing.json"], "Cannot read missing.json"),
        (["audit", "t.csv", "--svg", "t.csv"], "is a file"),
        (["audit", "t.csv", "--svg", "t.csv/charts"], "Cannot write"),
        (["audit", "t.csv", "--svg", "-"], "Give --svg a folder"),
        (["audit", "t.csv", "--csv", "-", "--latex", "-"], "used twice"),
        (["audit", "t.csv", "--csv", "t.csv", "--force"], "used twice"),
    ],
)
def test_bad_input_writes_nothing(cli, arguments, message):
    assert message in words(cli(*arguments, "--markdown", "r.md", code=2).stderr)
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


@pytest.mark.parametrize("path", sorted(RESULTS.glob("*.json")), ids=lambda path: path.stem)
def test_show_draws_every_released_result(cli, path):
    result = judgecal.load(path)
    flags = ["--markdown", "r.md", "--html", "r.html", "--json", "r.json"]
    if has_standings := path.stem.startswith(("audit", "compare", "correct")):
        flags += ["--csv", "r.csv", "--latex", "r.tex"]
    shown = cli("show", path, *flags).stdout
    assert shown.split()[:2] == str(result).split()[:2]
    kinds = [read_seal(Path(f"r.{end}")).kind for end in ("md", "html")]
    assert kinds == [f"{result.command} Markdown", f"{result.command} page"]
    written = json.loads(text_of("r.json"))
    del written["seal"]
    assert written == result.to_dict()
    assert not has_standings or "\\toprule" in text_of("r.tex")


def test_show_exits_with_0_for_a_gate_that_failed(cli):
    Path("p.yaml").write_text("baseline: b\ncandidate: a\nrules:\n  gap: {margin: 1%}\n")
    cli("gate", "p.yaml", "t.csv", "--json", "g.json", code=1)
    shown = cli("show", "g.json", "--svg", "charts")
    assert "FAIL" in shown.stdout
    assert "judgecal compare VERDICTS LABELS --baseline b --candidate a" in shown.stdout
    assert "no chart" in shown.stderr


def test_show_names_the_flags_of_the_command_that_made_the_result(cli):
    assert "--max-cost sets a ceiling" in words(cli("show", RESULTS / "dry-run.json").stdout)


def test_show_never_writes_over_its_input(cli):
    shutil.copy(RESULTS / "audit.json", "a.json")
    assert "used twice" in cli("show", "a.json", "--json", "a.json", "--force", code=2).stderr
