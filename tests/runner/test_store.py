"""Nothing is lost, and nothing is paid for twice."""

import asyncio
import json
import random
import resource
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from benchmarks.mock_server import CUT, refuses, says
from judgecal.runner.providers.server import ServerJudge
from tests.helpers import outputs, run, wait_until


def start(judge, *more, output="v.csv", **options):
    command = [sys.executable, "-m", "judgecal", "run", "o.csv", "--rubric", "helpfulness"]
    command += ["--judge", judge, "-o", output, *map(str, more)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def finish(process, code=0):
    output, _ = process.communicate(timeout=120)
    assert process.returncode == code, output
    return output


def test_repeats_are_asked_once_and_then_never(server):
    for _ in range(2):
        assert run(outputs(1), server.judge(), repeats=3)["repeat"].tolist() == [1, 2, 3]
        assert len(server.requests) == 3


def test_whatever_could_change_a_reply_asks_afresh(server):
    changes = [
        {},
        {"rubric": "groundedness"},
        {"judge": server.judge(model="other")},
        {"judge": server.judge().replace("127.0.0.1", "localhost")},
        {"settings": {"temperature": 0}},
        {"max_tokens": 99},
        {"table": outputs(1).assign(output="Changed.")},
    ]
    marks = [
        run(**{"table": outputs(1), "judge": server.judge(), **c})["fingerprint"][0]
        for c in changes
    ]
    assert len(server.requests) == len(changes)
    assert len(set(marks)) == len(changes) - 1


def test_a_changed_function_asks_afresh():
    def judge_saying(verdict):
        return lambda _: verdict

    said = [run(outputs(1), judge_saying(v))["verdict"][0] for v in ("pass", "fail")]
    assert said == ["pass", "fail"]


@pytest.mark.slow
def test_2000_calls_survive_failures_and_kills(server):
    rng, answered = random.Random(0), Counter()

    async def flaky(request):
        failure = rng.randrange(25)
        if failure < 3:
            return refuses([429, 500, 529][failure])
        if failure < 5:
            return CUT if failure == 3 else await asyncio.sleep(1.2, CUT)
        answered[request.user] += 1
        return says("pass", request.user.split("\n")[1])

    server.answer = flaky
    table = outputs(2000)
    table.to_csv("o.csv", index=False)
    options = ["--concurrency", 64, "--timeout", 1, "--retries", 9]
    for enough, stop in [(300, signal.SIGKILL), (700, signal.SIGINT), (1200, signal.SIGKILL)]:
        process = start(server.judge(), *options)
        wait_until(lambda enough=enough: len(answered) >= enough)
        process.send_signal(stop)
        finish(process, 1 if stop == signal.SIGINT else -9)
    finish(start(server.judge(), *options))
    verdicts = pd.read_csv("v.csv").merge(table, on="task", validate="one_to_one")
    assert len(verdicts) == 2000
    assert (verdicts["verdict"] == "pass").all()
    assert (verdicts["explanation"] == verdicts["prompt"]).all()
    assert answered.total() <= 2000 + 3 * 64


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_it_resumes(server):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    outputs(300).to_csv("o.csv", index=False)
    output = finish(start(server.judge(), "--concurrency", 4, preexec_fn=small_disk), 1)
    assert "cannot be written" in output
    finish(start(server.judge()))
    assert 300 < len(server.requests) <= 304


@pytest.mark.slow
def test_two_runs_share_a_store(server):
    outputs(300).to_csv("o.csv", index=False)
    for process in [start(server.judge(), output=name) for name in ("v.csv", "w.csv")]:
        finish(process)
    assert Path("v.csv").read_bytes() == Path("w.csv").read_bytes()
    with closing(sqlite3.connect("judgecal.sqlite")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("SELECT count(*) FROM replies").fetchall() == [(300,)]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("CREATE TABLE mine (x)", "holds a database. Name another"),
        ("PRAGMA application_id = 0x6A63616C; PRAGMA user_version = 99", "Upgrade judgecal"),
    ],
)
def test_a_foreign_or_newer_store_is_left_alone(script, message):
    with closing(sqlite3.connect("s.db")) as db:
        db.executescript(script)
    before = Path("s.db").read_bytes()
    with pytest.raises(judgecal.InputError, match=message):
        run(outputs(), str.upper, store="s.db")
    assert Path("s.db").read_bytes() == before


def test_batches_are_split_and_matched_by_id(server, protocol, monkeypatch):
    monkeypatch.setattr(ServerJudge, "batch_bytes", 10_000)
    server.answer = lambda r: (
        CUT if "Question 7?" in r.user else says("pass", r.user.split("\n")[1])
    )
    verdicts = run(outputs(10), server.judge(protocol), batch=True)
    assert len(server.batches) > 1
    assert verdicts["explanation"].tolist() == [f"Question {i}?" * (i != 7) for i in range(10)]
    assert "expired" in verdicts["unscored"][7]
    server.answer = lambda _: says("fail")
    assert run(outputs(10), server.judge(protocol), batch=True)["verdict"][7] == "fail"
    assert len(server.requests) == 11


def test_a_batch_whose_receipt_was_lost_is_found_again(server, protocol):
    run(outputs(5).assign(output="Another job."), server.judge(protocol), batch=True, store="x.db")
    server.lose_next_receipt = True
    assert (run(outputs(5), server.judge(protocol), batch=True)["verdict"] == "pass").all()
    assert len(server.batches) == 2


@pytest.mark.slow
def test_a_batch_is_picked_up_after_a_kill_even_without_the_flag(server, protocol):
    outputs(5).to_csv("o.csv", index=False)
    server.hold_batches = True
    process = start(server.judge(protocol), "--batch")
    wait_until(lambda: server.batches)
    process.kill()
    finish(process, -9)
    server.hold_batches = False
    assert json.loads(finish(start(server.judge(protocol), "--json", "-")))["calls"] == 5
    assert len(server.requests) == 5
