"""The runner's throughput, CPU and memory, on a loopback mock.

Usage: python -m benchmarks.runner [CALLS], where CALLS is the size of the larger test of memory.
The comparison of CPU with Inspect is made if inspect-ai is installed.
"""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import openai
import pandas as pd

import judgecal
from benchmarks.mock_server import MockServer
from benchmarks.process import measure

TEXT = "The committee met on Tuesday and agreed on the budget for the coming year. " * 8


@contextmanager
def server(latency):
    command = [sys.executable, "-m", "benchmarks.mock_server", str(latency)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        yield child.stdout.readline().strip() + "/v1"


def outputs(n):
    rows = (
        {"task": f"t{i}", "agent": "a", "prompt": f"Sum up {i}.", "output": TEXT} for i in range(n)
    )
    return pd.DataFrame(rows)


def ours(url, n, concurrency):
    with tempfile.TemporaryDirectory() as folder:
        verdicts = judgecal.run(
            outputs(n),
            rubric="helpfulness",
            judge=f"openai:grok-mock@{url}",
            family={"a": "other"},
            concurrency=concurrency,
            output=Path(folder, "verdicts.csv"),
        )
    assert (verdicts["verdict"] == "pass").all()


@cache
def request_body():
    """What judgecal sends for one output."""
    with MockServer() as mock:
        ours(mock.base_url("openai"), 1, 1)
    return mock.requests[0].body


def bare(url, n, concurrency):
    """The same requests through the SDK's faster back end, with no check and no store."""
    request = request_body()

    async def work(client, numbers):
        for _ in numbers:
            await client.chat.completions.create(**request)

    async def main():
        http, numbers = openai.DefaultAioHttpClient(), iter(range(n))
        async with openai.AsyncOpenAI(base_url=url, api_key="dummy", http_client=http) as client:
            await asyncio.gather(*(work(client, numbers) for _ in range(concurrency)))

    asyncio.run(main())


def inspect(url, n, concurrency):
    import inspect_ai
    from inspect_ai.dataset import Sample

    task = inspect_ai.Task([Sample(f"{i} {TEXT}") for i in range(n)])
    with tempfile.TemporaryDirectory() as folder:
        [log] = inspect_ai.eval(
            task,
            model="openai-api/mock/mock",
            model_base_url=url,
            model_args={"api_key": "dummy"},
            max_connections=concurrency,
            log_dir=folder,
            display="none",
        )
    assert log.status == "success"


def timed(tool, url, n, concurrency):
    """Calls a second, and milliseconds of CPU a call."""
    tool(url, 8, 8)
    wall, cpu = time.perf_counter(), time.process_time()
    tool(url, n, concurrency)
    return n / (time.perf_counter() - wall), 1000 * (time.process_time() - cpu) / n


def memory(url, n):
    """Peak megabytes of the whole command, and the megabytes of its input."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "outputs.jsonl")
        path.write_text("".join(json.dumps(row) + "\n" for row in outputs(n).to_dict("records")))
        command = ["-m", "judgecal", "run", path, "--rubric", "helpfulness", "--concurrency", 64]
        command += ["--judge", f"openai:mock@{url}", "-o", Path(folder, "verdicts.csv")]
        return measure(*command, repeats=1)[1], path.stat().st_size / 2**20


def main(most_calls=25_000):
    with server(0.2) as url:
        for concurrency in (64, 256):
            rate, cpu = timed(ours, url, 30 * concurrency, concurrency)
            bare_rate, bare_cpu = timed(bare, url, 30 * concurrency, concurrency)
            print(
                f"{concurrency} in flight: {rate:.0f} calls/s, "
                f"{rate / bare_rate:.2f} of a bare loop; "
                f"{cpu:.2f} ms of CPU a call, against its {bare_cpu:.2f}",
                flush=True,
            )
        if find_spec("inspect_ai"):
            _, their_cpu = timed(inspect, url, 500, concurrency)
            print(f"{concurrency} in flight: {cpu / their_cpu:.2f} of Inspect's CPU a call")
    with server(0) as url:
        for n in (most_calls // 10, most_calls):
            peak, size = memory(url, n)
            print(
                f"{n:,} calls: {peak:.0f} MB, which is the input's {size:.0f} + {peak - size:.0f}"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
