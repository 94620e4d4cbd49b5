"""A command replaces only its own unedited output, and a gate that errs leaves no record."""

import hashlib
import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter

import judgecal
from judgecal.io.output_file import OutputFile
from judgecal.io.seals import Seal, read_seal
from tests.helpers import graded, outputs, run, words

RELEASED = Path(__file__).parents[1] / "released" / "files"
RECORDS = {"--json": "g.json", "--html": "g.html", "--markdown": "g.md"}
TO_RECORDS = [word for pair in RECORDS.items() for word in pair]
GATE = ["gate", "p.yaml", "t.csv"]
SAMPLE = ["sample", "t.csv", "--budget", 10]
FORMATS = ["csv", "jsonl", "xlsx"]


@pytest.fixture(autouse=True)
def inputs(no_real_service):
    table = graded(a={"pp": 20, "pf": 3, "ff": 37}, b={"pp": 55, "pf": 1, "ff": 4})
    table.assign(Notes="").to_csv("t.csv", index=False)
    outputs(4, "ab").to_csv("o.csv", index=False)
    Path("p.yaml").write_text(
        "baseline: a\ncandidate: b\nplanned: {tasks: 60}\nrules:\n  gap: {margin: 10%}\n"
    )


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def refused(cli):
    """Run a command that must stop and change no file. Gives its message."""

    def run(*arguments):
        before = everything()
        message = words(cli(*arguments, code=2).stderr)
        assert everything() == before
        return message

    return run


@pytest.fixture
def grade(server):
    return ["run", "o.csv", "--rubric", "helpfulness", "--judge", server.judge()]


def edit(name, change):
    change(pd.read_csv(name, dtype=str, keep_default_na=False)).to_csv(name, index=False)


def mode(name):
    return stat.S_IMODE(Path(name).stat().st_mode)


def records_left():
    return [name for name in RECORDS.values() if Path(name).exists()]


# A gate's records


@pytest.mark.parametrize(
    "arguments",
    [
        ["gate", "t.csv", "o.csv"],
        ["gate", "p.yaml", "missing.csv"],
        ["gate", "p.yaml", "o.csv"],
        ["gate", "p.yaml"],
        [*GATE, "--unknown", "flag"],
    ],
)
def test_a_gate_with_bad_input_leaves_no_record(cli, arguments):
    cli(*GATE, *TO_RECORDS)
    assert len(records_left()) == 3
    cli(*arguments, *TO_RECORDS, code=2)
    assert not records_left()


def test_a_gate_that_crashes_or_is_stopped_leaves_no_record(cli, monkeypatch):
    cli(*GATE, *TO_RECORDS)
    errors = [KeyboardInterrupt(), ZeroDivisionError()]

    def stop(**_):
        assert not Path("g.json").read_text()  # So a kill leaves none either.
        raise errors.pop(0)

    with monkeypatch.context() as patched:
        patched.setattr(judgecal, "gate", stop)
        cli(*GATE, *TO_RECORDS, code=1)
    assert not records_left()
    cli(*GATE, *TO_RECORDS)
    monkeypatch.setattr(judgecal, "gate", stop)
    with pytest.raises(ZeroDivisionError):
        cli(*GATE, *TO_RECORDS)
    assert not records_left()


def test_a_gate_that_cannot_write_one_record_leaves_none(cli, monkeypatch):
    write_text = OutputFile.write_text

    def until_full(target, text, style):
        if target.path.suffix == ".json":
            raise judgecal.InputError("The disk is full.")
        write_text(target, text, style)

    Path("g.md").touch()
    monkeypatch.setattr(OutputFile, "write_text", until_full)
    cli(*GATE, *TO_RECORDS, code=2)
    assert records_left() == ["g.md"]
    assert not Path("g.md").read_text()


def test_a_gate_removes_nothing_but_its_records(cli, refused):
    cli("audit", "t.csv", "--json", "g.json", "--html", "g.html")
    cli(*GATE, "--markdown", "g.md", "--json", "kept.json")
    Path("g.md").write_text(Path("g.md").read_text() + "\nSigned off.\n")
    for flag, name in RECORDS.items():
        assert f"{name} holds" in refused(*GATE, flag, name)
    assert "missing" in refused("gate", "missing.yaml", "t.csv", *TO_RECORDS, "--force")
    assert "used twice" in refused("gate", "kept.json", "t.csv", "--json=kept.json")
    cli(*GATE, "--json", "kept.json", "--help")
    assert judgecal.load("kept.json").decision == "pass"


@pytest.mark.parametrize("flag", RECORDS)
def test_a_gate_withdraws_a_record_of_the_last_release(cli, flag):
    result = judgecal.gate("p.yaml", "t.csv")
    markdown = "# Release gate\n\n**PASS.**"
    checksum = hashlib.sha256(markdown.encode()).hexdigest()[:12]
    records = {
        "--json": (RELEASED.with_name("files-0.2.0") / "results/gate.json").read_text(),
        "--html": result.to_html(),
        "--markdown": f"{markdown}\n\n<!-- Made with judgecal. Checksum {checksum}. -->\n",
    }
    Path(RECORDS[flag]).write_text(records[flag], encoding="utf-8")
    cli("gate", "p.yaml", "missing.csv", flag, RECORDS[flag], code=2)
    assert not records_left()


def test_a_gate_withdraws_a_record_that_came_from_standard_output(cli):
    Path("g.md").write_text(cli(*GATE, "--markdown", "-").stdout, encoding="utf-8")
    Path("g.json").write_text(cli(*GATE, "--json", "-").stdout, encoding="utf-8")
    cli("gate", "p.yaml", "missing.csv", *TO_RECORDS, code=2)
    assert not records_left()


def test_a_gate_follows_a_link_and_keeps_permissions(cli):
    Path("link.json").symlink_to("g.json")
    shutil.copy(RELEASED / "results/gate.json", "g.json")
    Path("g.json").chmod(0o640)
    cli(*GATE, "--json", "link.json")
    assert (judgecal.load("g.json").decision, mode("g.json")) == ("pass", 0o640)
    cli("gate", "p.yaml", "missing.csv", "--json", "link.json", code=2)
    assert Path("link.json").is_symlink()
    assert not records_left()


def test_streams_are_written_to_and_never_replaced(cli):
    shown = cli(*GATE, "--markdown", "-", "--json", os.devnull, "--html", os.devnull).stdout
    assert shown.startswith("# Release gate")
    Path("log").write_text("Earlier step.\n")
    with Path("log").open("a") as log:
        command = [sys.executable, "-m", "judgecal", *GATE, "--markdown", "/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
    assert Path("log").read_text().startswith("Earlier step.\n# Release gate")


# Any result


FORMAT_FLAGS = ["--json", "--html", "--markdown", "--latex", "--csv"]


@pytest.mark.parametrize("flag", FORMAT_FLAGS)
def test_a_result_replaces_only_the_same_commands_unedited_one(cli, refused, flag):
    command = ["audit", "t.csv", flag, "out"]
    cli(*command)
    edit("t.csv", lambda table: table[10:])
    first = Path("out").read_bytes()
    cli(*command)
    assert Path("out").read_bytes() != first
    assert "output of judgecal (audit" in refused("compare", "t.csv", flag, "out")
    Path("out").write_bytes(Path("out").read_bytes().replace(b"0", b"1", 1))
    assert "has been edited" in refused(*command)
    cli(*command, "--force")
    cli(*command)


def test_a_result_does_not_replace_its_other_formats(cli, refused):
    cli("audit", "t.csv", "--json", "out")
    assert "(audit JSON)" in refused("audit", "t.csv", "--markdown", "out")


def test_a_sealed_result_loads_and_survives_a_checkout_on_windows(cli):
    cli("audit", "t.csv", "--json", "a.json")
    printed = json.loads(cli("audit", "t.csv", "--json", "-").stdout)
    saved = json.loads(Path("a.json").read_text())
    assert saved.pop("seal").startswith("Made with judgecal (audit JSON).")
    assert saved == printed == judgecal.load("a.json").to_dict()
    Path("a.json").write_bytes(Path("a.json").read_bytes().replace(b"\n", b"\r\n"))
    cli("show", "a.json", "--json", "b.json")
    for name in ("a.json", "b.json"):
        cli("audit", "t.csv", "--json", name)


def test_a_table_stays_plain_and_needs_its_seal(cli, refused):
    command = ["audit", "t.csv", "--disagreements", "d.csv"]
    cli(*command)
    assert "judgecal" not in Path("d.csv").read_text()
    Path(".d.csv.judgecal").unlink()
    assert "d.csv holds text that starts with 'judge,task" in refused(*command)


WRITERS = [
    ["audit", "t.csv", "--json"],
    ["audit", "t.csv", "--html"],
    ["audit", "t.csv", "--disagreements"],
    ["compare", "t.csv", "--baseline=a", "--tasks"],
    ["plan", "bound", "--bound", "1%", "--json"],
    ["import", "t.csv", "-o"],
    ["import", "o.csv", "-o", os.devnull, "--outputs"],
    [*SAMPLE, "-o"],
    [*GATE, "--markdown"],
    ["-o"],
]


@pytest.fixture(params=WRITERS, ids=lambda words: f"{words[0]} {words[-1]}")
def writer(request, grade):
    if "--outputs" in request.param:
        edit("o.csv", lambda table: table.assign(verdict="pass"))
    return [*grade, "-o"] if request.param == ["-o"] else request.param


@pytest.mark.parametrize("ending", FORMATS)
def test_the_same_command_works_again_and_keeps_permissions(cli, writer, ending):
    name = f"result.{ending}"
    Path(name).touch()
    Path(name).chmod(0o640)
    cli(*writer, name)
    cli(*writer, name)
    assert Path(name).stat().st_size
    assert mode(name) == 0o640


def test_other_files_need_force(cli, refused, writer, server):
    for name in ("sheet.csv", "sheet.labels.jsonl", "store.sqlite", "rubric.yaml", "verdicts.csv"):
        shutil.copy(RELEASED / name, "mine.csv")
        message = refused(*writer, "mine.csv")
        assert "mine.csv holds" in message
        assert "--force" in message
    assert not server.requests
    cli(*writer, "mine.csv", "--force")
    assert Path("mine.csv").read_bytes() != (RELEASED / "verdicts.csv").read_bytes()


def test_an_input_is_never_overwritten(cli, refused, grade):
    shutil.copy(RELEASED / "rubric.yaml", "r.yaml")
    Path("link.csv").symlink_to("t.csv")
    Path("logs").mkdir()
    shutil.copy("t.csv", "logs")
    cli(*SAMPLE, "-o", "s.csv")
    for command in (
        ["audit", "t.csv", "--disagreements", "link.csv"],
        ["import", "logs", "-o", "logs/t.csv"],
        [*grade, "-o", "v.csv", "--rubric", "r.yaml", "--json", "r.yaml"],
        [*grade, "-o", "v.csv", "--json", "judgecal.sqlite"],
        ["probe", *grade[1:], "--html", "judgecal.sqlite"],
        [*SAMPLE, "--add-to", "s.csv", "-o", "more.csv", "--json", "s.csv"],
        [*SAMPLE, "--add-to", "s.csv", "-o", "s.labels.jsonl"],
    ):
        assert "used twice" in refused(*command, "--force")


def test_a_store_and_a_journal_go_in_no_other_file(cli, refused, grade):
    Path("mine.jsonl").write_text("1")
    message = refused(*grade, "-o", "v.csv", "--store", "mine.jsonl", "--force")
    assert "mine.jsonl holds text that starts with '1'" in message
    shutil.copy(RELEASED / "sheet.csv", "s.csv")
    assert "mine.jsonl holds" in refused("label", "s.csv", "-o", "mine.jsonl", "--no-browser")


def test_a_temporary_file_is_as_private_as_the_file_it_replaces():
    Path("private").touch(0o600)
    with OutputFile(Path("private"), "test").open() as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600


def test_a_file_that_is_saved_during_the_work_is_kept():
    target = OutputFile(Path("new"), "test")
    Path("new").write_text("mine")
    with pytest.raises(judgecal.InputError, match="new holds text that starts with 'mine'"):
        target.write_text("result")
    assert Path("new").read_text() == "mine"


def test_a_write_that_fails_leaves_the_earlier_file_and_its_seal():
    def rows():
        yield [2]
        raise OSError("the disk is full")

    OutputFile(Path("x.csv"), "test").write_table(["n"], [[1]])
    before = everything()
    with pytest.raises(judgecal.InputError, match="the disk is full"):
        OutputFile(Path("x.csv"), "test").write_table(["n"], rows())
    assert everything() == before


def test_the_demo_keeps_another_report(cli, refused):
    cli("audit", "t.csv", "--html", "mine/report.html")
    assert "output of judgecal (audit page)" in refused("demo", "mine")
    judgecal.demo("mine", force=True)
    assert read_seal(Path("mine/report.html")) == Seal("demo page", intact=True)


# Tables that people add to


ADDITIONS = [
    lambda table: table.assign(mine="look again"),
    lambda table: table.assign(Notes="look again", notes="look again"),
    lambda table: table.assign(label="pass"),
]


@pytest.mark.parametrize("addition", ADDITIONS)
@pytest.mark.parametrize("flag", ["--disagreements", "import", "run"])
def test_a_table_that_was_added_to_is_kept(cli, refused, grade, flag, addition):
    commands = {"import": ["import", "t.csv", "-o"], "run": [*grade, "-o"]}
    command = [*commands.get(flag, ["audit", "t.csv", flag]), "x.csv"]
    cli(*command)
    edit("x.csv", addition)
    assert "x.csv holds" in refused(*command)


def test_disagreements_follow_the_inputs_but_keep_a_note_of_their_own(cli, refused):
    command = ["audit", "t.csv", "--disagreements", "d.csv"]
    edit("t.csv", lambda table: table.assign(Notes="from the input"))
    cli(*command)
    edit("t.csv", lambda table: table.assign(verdict=table["verdict"].shift(2, fill_value="fail")))
    cli(*command)
    edit("d.csv", lambda table: table.assign(Notes="only here"))
    edit("t.csv", lambda table: table.assign(verdict=table["label"]))
    assert "has been edited" in refused(*command)


def test_an_import_follows_its_input_but_keeps_labels_and_a_runs_table(cli, refused, grade):
    command = ["import", "t.csv", "-o", "x.csv"]
    cli(*command)
    edit("t.csv", lambda table: pd.concat([table, table.assign(agent="later")[:1]]))
    cli(*command)
    assert "later" in set(pd.read_csv("x.csv")["agent"])
    edit("t.csv", lambda table: table.assign(label=""))
    assert "'pass' in the column 'label'" in refused(*command)
    cli(*grade, "-o", "v.csv")
    assert "v.csv holds" in refused("import", "t.csv", "-o", "v.csv")
    for _ in range(2):
        cli("import", "v.csv", "-o", "copy.csv")


# Verdicts that were paid for


@pytest.mark.parametrize(
    ("verdict", "how"), [("pass", {}), ("first", {"pairwise": True}), (4, {"scale": "1-5"})]
)
def test_a_run_replaces_its_table_when_the_outputs_grow_or_change(verdict, how):
    def judge(_):
        return verdict

    first = run(outputs(4, "ab"), judge, output="v.csv", **how)
    changed = outputs(8, "ab").assign(output=lambda table: table["output"] + "!")
    run(changed, judge, output="v.csv", repeats=2, **how)
    assert pd.read_csv("v.csv")["verdict"].count() == 4 * len(first)


def test_a_run_keeps_verdicts_that_it_would_lose(cli, refused, grade, server):
    command = [*grade, "-o", "v.csv"]
    cli(*command)
    paid = len(server.requests)
    assert "another judge, rubric" in refused(*command, "--scale", "1-5")
    assert "8 verdicts that the --store does not have" in refused(*command, "--store", "new.db")
    outputs(3, "ab").to_csv("o.csv", index=False)
    assert "2 verdicts that this run does not ask for" in refused(*command)
    other = {"pass": "fail", "fail": "pass"}
    edit("v.csv", lambda table: table.assign(verdict=table["verdict"].map(other)))
    assert "in the column 'verdict'" in refused(*command)
    assert len(server.requests) == paid


@pytest.mark.parametrize("ending", FORMATS)
def test_a_table_that_was_only_saved_again_is_rebuilt_from_the_store(cli, grade, server, ending):
    cli(*grade, "-o", "v.csv")
    paid = len(server.requests)
    cli("import", "v.csv", "-o", f"copy.{ending}")
    cli(*grade, "-o", f"copy.{ending}")
    assert len(server.requests) == paid


def test_python_takes_force():
    run(outputs(), lambda _: "pass", output="v.csv")
    with pytest.raises(judgecal.InputError, match="add `force`"):
        run(outputs(), lambda _: "fail", output="v.csv")
    run(outputs(), lambda _: "fail", output="v.csv", force=True)
    assert set(pd.read_csv("v.csv")["verdict"]) == {"fail"}


def test_a_table_of_the_first_release_is_resumed():
    for name in ("verdicts.csv", "outputs.csv", "store.sqlite", "rubric.yaml"):
        shutil.copy(RELEASED / name, name)
    options = {"rubric": "rubric.yaml", "store": "store.sqlite", "output": "verdicts.csv"}
    assert run("outputs.csv", "openai:mock", dry_run=True, **options).calls == 0


# Sheets


def test_a_sheet_whose_journal_holds_labels_is_filled(cli, refused):
    cli(*SAMPLE, "-o", "s.csv")
    shutil.copy(RELEASED / "sheet.labels.jsonl", "s.labels.jsonl")
    Path("s.labels.jsonl").chmod(0o600)
    assert "labels are in s.labels.jsonl" in refused(*SAMPLE, "-o", "s.csv")
    for _ in range(2):
        cli(*SAMPLE, "--add-to", "s.csv", "-o", "more.csv")
    assert Path("more.labels.jsonl").read_bytes() == Path("s.labels.jsonl").read_bytes()
    assert mode("more.labels.jsonl") == 0o600


def test_adding_keeps_the_users_columns(cli):
    cli(*SAMPLE, "-o", "s.csv")
    edit("s.csv", lambda table: table.assign(label="pass", **{"My Doubts": "some"}))
    for name in ("more.xlsx", "more.xlsx", "s.csv"):
        cli(*SAMPLE, "--add-to", "s.csv", "-o", name)
    assert pd.read_csv("s.csv")["My Doubts"].count() == 10


@pytest.mark.parametrize(
    ("top", "addition", "held"),
    [
        (0, lambda book, _: book.add_worksheet("Guide").write(0, 0, "Be fair."), "'Guide'"),
        (0, lambda _, tab: tab.write_comment(1, 0, "Hard."), "comments"),
        (0, lambda _, tab: tab.write_formula(1, 0, "=0+1", value=1), "formulas"),
        (1, lambda _, tab: tab.write(0, 0, "Due on Friday"), "rows above"),
    ],
)
def test_adding_in_place_loses_nothing_of_a_workbook(cli, refused, top, addition, held):
    sheet = judgecal.sample("t.csv", budget=10)
    with xlsxwriter.Workbook("s.xlsx") as book:
        tab = book.add_worksheet()
        for number, row in enumerate([sheet.columns, *sheet.to_numpy()], top):
            tab.write_row(number, 0, row)
        addition(book, tab)
    assert held in refused(*SAMPLE, "--add-to", "s.xlsx", "-o", "s.xlsx", "--force")
    cli(*SAMPLE, "--add-to", "s.xlsx", "-o", "more.csv")
    assert len(pd.read_csv("more.csv")) == 20
