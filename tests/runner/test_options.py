"""The keywords of `run`, `arun` and `probe`, and the frame that a run returns."""

import asyncio
import inspect

import pandas as pd
import pytest

import judgecal
from judgecal.runner.probe import ProbeOptions
from judgecal.runner.run import RunOptions
from tests.helpers import outputs, run, run_own


@pytest.mark.parametrize(
    ("name", "typed"), [("run", RunOptions), ("arun", RunOptions), ("probe", ProbeOptions)]
)
def test_the_overloads_have_every_keyword(name, typed):
    parameters = inspect.signature(getattr(judgecal, name)).parameters
    assert parameters.keys() == {"outputs", "dry_run", *typed.__annotations__}


def test_temperature_and_seed_are_the_settings_of_those_names(server):
    as_settings = run(outputs(1), server.judge(), settings={"temperature": 0, "seed": 7})
    as_keywords = run(outputs(1), server.judge(), temperature=0, seed=7)
    [request] = server.requests
    assert (request.body["temperature"], request.body["seed"]) == (0, 7)
    assert as_keywords["fingerprint"].equals(as_settings["fingerprint"])


def test_the_flags_are_those_settings_too(server, cli):
    outputs(1).to_csv("o.csv", index=False)
    command = ["run", "o.csv", "--rubric", "helpfulness", "--judge", server.judge(), "-o", "v.csv"]
    cli(*command, "--setting", "temperature=0.0", "--setting", "seed=0")
    cli(*command, "--temperature", 0, "--seed", 0)
    assert len(server.requests) == 1


def test_a_probe_sends_the_temperature_and_keeps_its_seed(server):
    judge = server.judge()
    judgecal.probe(outputs(2), judge=judge, rubric="helpfulness", temperature=0.5, seed=3)
    assert {(each.body["temperature"], "seed" in each.body) for each in server.requests} == {
        (0.5, False)
    }


def test_a_parameter_that_could_not_be_sent_is_refused(server):
    with pytest.raises(judgecal.InputError, match="no `seed` for other"):
        run(outputs(), [server.judge(), server.judge("anthropic", "other")], seed=0)
    with pytest.raises(judgecal.InputError, match="`temperature` is sent to models"):
        run(outputs(), lambda _: "pass", temperature=0)
    assert not server.requests


def test_an_unscored_verdict_is_missing_and_audited_as_in_the_file():
    def judge(prompt):
        return [None, "pass", "fail", "pass"][int(prompt["task"][1:]) % 4]

    table = run_own(
        outputs(40).assign(label=["pass", "pass", "fail", "pass"] * 10), judge, output="v.csv"
    )
    assert set(table["task"][table["verdict"].isna()]) == {f"t{i}" for i in range(0, 40, 4)}
    assert pd.read_csv("v.csv", keep_default_na=False)["verdict"][0] == ""
    assert judgecal.audit(table).judges == judgecal.audit("v.csv").judges


def test_a_warning_points_to_the_caller():
    async def main():
        await judgecal.arun(outputs(), judge=lambda _: None)

    with pytest.warns(UserWarning) as caught:
        judgecal.run(outputs(), judge=lambda _: None)
        asyncio.run(main())
    assert sum("unscored" in str(each.message) for each in caught) == 2
    assert {each.filename for each in caught} == {__file__}


def test_an_error_in_a_later_prompt_is_an_input_error():
    table = outputs(3, agents=("a", "b")).assign(note=[*"xxxxxy"])
    with pytest.raises(judgecal.InputError, match="differ in 'note'"):
        run_own(table, lambda _: "A", prompt="{note} {output_a} {output_b}", pairwise=True)
