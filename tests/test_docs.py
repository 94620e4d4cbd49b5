"""The manual against the product: its commands parse, its flags exist and its links lead on."""

import re
import shlex

import click
import pytest
from click.testing import CliRunner

from judgecal.cli import main
from tools.generate import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "labels/README.md"]
PAGES += sorted((ROOT / "docs").glob("*.md"))
OF_OTHER_PROGRAMS = {"--source"}


def commands_in(page):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", page.read_text("utf-8"))
    lines = (line for block in blocks for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("judgecal ")]


def flags_of(command):
    own = {flag for option in command.params for flag in option.opts + option.secondary_opts}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_agrees_with_the_product(page):
    for arguments in commands_in(page):
        command = main
        while isinstance(command, click.Group):
            command = command.commands[arguments.pop(0)]
        click.Command.make_context(command, command.name, arguments)

    text = page.read_text("utf-8")
    named = set(re.findall(r"(?<=[` ])--[a-z][a-z0-9-]+", text))
    assert named <= flags_of(main) | OF_OTHER_PROGRAMS | {"--help"}
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_in(target), anchor


def test_the_examples_that_need_no_other_file_run():
    found = [each for page in PAGES for each in commands_in(page) if "simulated/" in str(each)]
    assert len(found) >= 3
    for arguments in found:
        whole = [str(ROOT / word) if "simulated/" in word else word for word in arguments]
        result = CliRunner().invoke(main, whole)
        assert result.exit_code == 0, result.output
