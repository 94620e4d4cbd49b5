"""`arun`, time limits for functions, and stopping a run."""

import asyncio
import contextvars
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from tests.helpers import outputs, run_own, wait_until

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TRACE = contextvars.ContextVar("trace")


def behind(semaphore):
    async def judge(prompt):
        async with semaphore:
            await asyncio.sleep(0.001)
        return "pass"

    return judge


@pytest.fixture
def released():
    """What a hung function waits for."""
    event = threading.Event()
    yield event
    event.set()


def test_async_judges_share_the_callers_loop_semaphore_and_context():
    loops = set()

    async def main():
        TRACE.set("pass")
        shared = behind(asyncio.Semaphore(1))
        await asyncio.gather(shared(""), shared(""))

        async def judge(prompt):
            loops.add(asyncio.get_running_loop())
            return await shared(prompt) == TRACE.get()

        judges = {"async": judge, "wrapped": lambda p: judge(p), "sync": lambda _: TRACE.get()}
        table = await judgecal.arun(
            outputs(20), judge=judges, on_progress=lambda _: loops.add(asyncio.get_running_loop())
        )
        assert loops == {asyncio.get_running_loop()}
        return table

    table = asyncio.run(main())
    assert table["verdict"].tolist() == ["pass"] * 60
    assert "outputs" in table.summary.provenance.inputs


def test_the_loop_is_free_while_the_outputs_are_read(released):
    class SlowPath:
        def __fspath__(self):
            assert released.wait(30)
            return "o.csv"

    async def main():
        running = asyncio.create_task(judgecal.arun(SlowPath(), judge=lambda _: "pass"))
        await asyncio.sleep(0.01)
        released.set()
        return await running

    outputs().to_csv("o.csv", index=False)
    assert asyncio.run(main())["verdict"].tolist() == ["pass"] * 3


def test_many_runs_share_a_loop_with_a_small_executor():
    async def judge(prompt):
        return await asyncio.to_thread(str, "pass")

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        runs = (judgecal.arun(outputs(2), judge=judge, store=f"{i}.sqlite") for i in range(3))
        return await asyncio.gather(*runs)

    assert pd.concat(asyncio.run(main()))["verdict"].tolist() == ["pass"] * 6


def test_run_says_to_use_arun_if_the_judge_needs_the_callers_loop():
    async def notebook():
        judge = behind(asyncio.Semaphore(1))
        await asyncio.gather(judge(""), judge(""))
        with pytest.raises(judgecal.InputError, match=r"await judgecal\.arun"):
            run_own(outputs(20), judge)
        return await judgecal.arun(outputs(20), judge=judge)

    assert asyncio.run(notebook())["verdict"].tolist() == ["pass"] * 20


def test_run_says_to_use_arun_if_the_judge_waits_for_the_callers_loop():
    async def notebook():
        async with (held := asyncio.Semaphore(1)):
            return run_own(outputs(1), behind(held), timeout=0.05)

    assert "blocked_loop" in [each.code for each in asyncio.run(notebook()).summary.warnings]


def test_one_semaphore_serves_several_runs():
    judge = behind(asyncio.Semaphore(1))
    for _ in range(2):
        assert run_own(outputs(10), judge)["verdict"].tolist() == ["pass"] * 10


def test_calls_made_one_at_a_time_stay_on_one_thread():
    threads = set()
    run_own(outputs(50), lambda _: threads.add(threading.current_thread()) or 1, concurrency=1)
    assert len(threads) == 1


@pytest.mark.parametrize("kind", ["sync", "async", "ignores cancellation"])
def test_a_hung_function_is_unscored_and_asked_again(kind, released):
    asked = []

    def hangs(prompt):
        asked.append(prompt["task"])
        return prompt["task"] == "t1" and not released.is_set()

    def sync_judge(prompt):
        return "fail" if hangs(prompt) and released.wait() else "pass"

    async def async_judge(prompt):
        try:
            await asyncio.sleep(600 if hangs(prompt) else 0)
        except asyncio.CancelledError:
            if kind == "async":
                raise
            return "fail"
        return "pass"

    judge = sync_judge if kind == "sync" else async_judge
    judge.version = 1
    table = run_own(outputs(), judge, timeout=0.5, concurrency=1)
    assert table["verdict"].isna().tolist() == [False, True, False]
    assert table["unscored"][1] == "error: the function timed out after 0.5 s"
    released.set()
    assert run_own(outputs(), judge)["verdict"].tolist() == ["pass"] * 3
    assert asked == ["t0", "t1", "t2", "t1"]


def test_hung_calls_that_time_out_together_do_not_stop_the_others(released):
    def judge(prompt):
        return int(prompt["task"][1:]) % 2 or released.wait()

    table = run_own(outputs(50), judge, timeout=0.5)
    assert (table.summary.stopped, table.summary.unscored) == (None, {"error": 25})


def test_a_judge_that_is_cancelled_by_something_else_is_unscored():
    async def judge(prompt):
        raise asyncio.CancelledError

    assert run_own(outputs(), judge, concurrency=1).summary.unscored == {"error": 3}


def test_cancelling_arun_keeps_the_replies(released):
    asked = []

    def judge(prompt):
        asked.append(prompt["task"])
        return len(asked) != 3 or released.wait()

    async def main():
        options = {"judge": judge, "concurrency": 1, "output": "v.csv"}
        running = asyncio.create_task(judgecal.arun(outputs(5), **options))
        while len(asked) < 3:
            await asyncio.sleep(0.01)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert not Path("v.csv").exists()
        return await judgecal.arun(outputs(5), **options)

    assert asyncio.run(main())["verdict"].tolist() == ["pass"] * 5
    assert asked == ["t0", "t1", "t2", "t2", "t3", "t4"]


def test_ctrl_c_stops_a_run_inside_asyncio_run(released):
    def judge(prompt):
        if prompt["task"] == "t1":
            os.kill(os.getpid(), signal.SIGINT)
            released.wait()
        return "pass"

    tables = []

    async def main():
        tables.append(run_own(outputs(), judge, concurrency=1))

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            asyncio.run(main())
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert tables[0].summary.unscored == {"not_asked": 2}


HUNG_JUDGES = """
import asyncio, pathlib, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)

def plain(prompt):
    if prompt["task"] == "t1":
        pathlib.Path(f"{time.time_ns()}.hung").touch()
        time.sleep(600)
    return "pass"

async def in_a_thread(prompt):
    return await asyncio.to_thread(plain, prompt)
"""


@pytest.mark.slow
def test_one_ctrl_c_ends_the_command_although_its_functions_hang():
    outputs().to_csv("o.csv", index=False)
    Path("j.py").write_text(HUNG_JUDGES)
    command = [sys.executable, "-m", "judgecal", "run", "o.csv", "-o", "v.csv", "--concurrency=2"]
    command += ["--judge", "python:j.py:plain", "--judge", "python:j.py:in_a_thread"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    try:
        wait_until(lambda: len(list(Path().glob("*.hung"))) == 2)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    assert (process.returncode, errors) == (1, "")
    assert "Interrupted" in output
    assert pd.read_csv("v.csv")["verdict"].notna().tolist() == [True] * 2 + [False] * 4
