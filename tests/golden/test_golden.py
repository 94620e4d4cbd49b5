"""Commands on small simulated inputs give the recorded exit code, text, Markdown and JSON.

After a deliberate change, rewrite the files in `expected`, and read their diff:

    JUDGECAL_UPDATE_GOLDEN=1 pytest tests/golden
"""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import judgecal
from judgecal.cli import main

HERE = Path(__file__).parent
EXPECTED = HERE / "expected"
SIMULATED = HERE.parents[1] / "labels" / "simulated"
COMMANDS = {
    "audit-product": "audit answers.csv",
    "audit-judges": "audit verdicts.csv labels.csv",
    "audit-scores": "audit scores.csv",
    "audit-categories": "audit categories.csv",
    "audit-pairs": "audit pairs.csv",
    "compare": "compare agents.csv --baseline old --candidate new --metric cost",
    "correct": "correct --gap 5.1% --interval 1% 9.2% --s 57/60 --f 6/60",
    "counts": "counts 3/3 0/3",
    "gate": "gate policy.yaml agents.csv",
    "monitor": "monitor traffic.csv --over date",
    "plan": "plan labels --s 0.9 --f 0.15 --precision 5%",
    "sample": "sample verdicts.csv --budget 20 -o sheet.csv",
    "unknown-judge": "audit verdicts.csv labels.csv --judge nobody",
}


def without_version(text):
    """Mask the version, and the checksum of a text that may hold it."""
    text = text.replace(judgecal.__version__, "VERSION")
    return re.sub(r"Checksum [0-9a-f]+", "Checksum CHECKSUM", text)


def record(command):
    """Run a command, and return what it printed and wrote, by file ending."""
    arguments = [*shlex.split(command), "--json", "result.json", "--markdown", "result.md"]
    result = CliRunner().invoke(main, arguments, prog_name="judgecal", catch_exceptions=False)
    texts = {".txt": f"$ judgecal {command}\n{result.output}[exit code {result.exit_code}]\n"}
    for path in Path().glob("result.*"):
        texts[path.suffix] = path.read_text(encoding="utf-8")
    return {ending: without_version(text) for ending, text in texts.items()}


def compact(text):
    """JSON with one line for each top-level key, and floats to ten significant digits."""
    document = json.loads(text, parse_float=lambda number: float(f"{float(number):.10g}"))
    lines = [
        f"{json.dumps(key)}:{json.dumps(value, ensure_ascii=False, separators=(',', ':'))}"
        for key, value in document.items()
    ]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def approximately(number):
    return pytest.approx(float(number), rel=1e-6, abs=1e-9)


def rewrite(name, texts):
    for path in EXPECTED.glob(f"{name}.*"):
        path.unlink()
    for ending, text in texts.items():
        content = compact(text) if ending == ".json" else text
        (EXPECTED / f"{name}{ending}").write_text(content, encoding="utf-8", newline="\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_gives_its_recorded_output(name, tmp_path, monkeypatch):
    for variable in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(variable, raising=False)
    for folder in (SIMULATED, HERE / "inputs"):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    texts = record(COMMANDS[name])
    if os.environ.get("JUDGECAL_UPDATE_GOLDEN") == "1":
        rewrite(name, texts)

    assert set(texts) == {path.suffix for path in EXPECTED.glob(f"{name}.*")}, texts[".txt"]
    for ending, text in texts.items():
        expected = (EXPECTED / f"{name}{ending}").read_text(encoding="utf-8")
        if ending == ".json":
            assert json.loads(text) == json.loads(expected, parse_float=approximately)
        else:
            assert text == expected
