"""Make traces with MLflow itself, in a SQLite store in the current folder. The grades are made up.

Usage, from an empty folder: python PATH/mlflow_traces.py PATH/mlflow_traces.jsonl

Of 12 answers the judge passes 0 to 7, fails 8 to 10, and raises an error on 11. Ann labels the even
ones, and agrees except on 8. She also overrides the judge on 1, and then herself on 0.
"""

import json
import os
import sys
from pathlib import Path

OFFLINE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_ENABLE_ASYNC_TRACE_LOGGING": "false",
}


def make_traces():
    """Evaluate and label the answers, and return MLflow, which then holds their traces."""
    os.environ.update(OFFLINE)
    import mlflow
    from mlflow.entities import AssessmentSource, Feedback

    mlflow.set_tracking_uri(f"sqlite:///{Path('mlflow.db').absolute()}")
    mlflow.set_experiment("answers")

    @mlflow.genai.scorer
    def correctness(inputs):
        if inputs["n"] == 11:
            raise TimeoutError("No reply.")
        judge = AssessmentSource("LLM_JUDGE", "openai:/gpt-4o")
        return Feedback(value="yes" if inputs["n"] < 8 else "no", rationale="Read.", source=judge)

    @mlflow.genai.scorer
    def brevity(outputs):
        return Feedback(value="yes" if len(outputs) < 10 else "no")

    data = [
        {"inputs": {"n": n}, "outputs": f"Answer {n}.", "expectations": {"expected_response": "x"}}
        for n in range(12)
    ]
    mlflow.genai.evaluate(data, [correctness, brevity])

    ann = AssessmentSource("HUMAN", "ann")
    for trace in mlflow.search_traces(return_type="list"):
        n, ids = json.loads(trace.data.request)["n"], {"trace_id": trace.info.trace_id}
        [earlier] = trace.search_assessments("correctness")
        if n % 2 == 0:
            value = "no" if n in (0, 10) else "yes"
            earlier = mlflow.log_feedback(**ids, name="correctness", value=value, source=ann)
        if n in (0, 1):
            value = "no" if n else "yes"
            mlflow.override_feedback(
                **ids, assessment_id=earlier.assessment_id, value=value, source=ann
            )
    return mlflow


def without_local_details(row):
    """A row of `search_traces`, less what names this machine's paths and user."""
    for assessment in row["assessments"]:
        assessment.get("feedback", {}).get("error", {}).pop("stack_trace", None)
        if "expectation" in assessment:
            assessment["source"]["source_id"] = "ann"
    kept = {key: row[key] for key in ("trace_id", "state", "request", "response", "assessments")}
    run = row["trace_metadata"]["mlflow.sourceRun"]
    return kept | {"trace_metadata": {"mlflow.sourceRun": run}}


if __name__ == "__main__":
    rows = make_traces().search_traces().to_dict("records")
    lines = (json.dumps(without_local_details(row)) + "\n" for row in rows)
    Path(sys.argv[1]).write_text("".join(lines))
