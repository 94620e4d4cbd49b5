"""The public API. Every name here is also available as `judgecal.NAME`."""

from judgecal.analysis.anchors import anchors
from judgecal.analysis.audit.audit import audit
from judgecal.analysis.compare.compare import compare
from judgecal.analysis.compare.counts import counts
from judgecal.analysis.correct import correct
from judgecal.analysis.demo import demo
from judgecal.analysis.gate.gate import gate
from judgecal.analysis.import_logs import import_logs
from judgecal.analysis.monitor.monitor import monitor
from judgecal.analysis.plan.plan import plan
from judgecal.analysis.sample.sample import sample
from judgecal.data.options import LabelOptions, ValueOptions
from judgecal.io.sources import source
from judgecal.labelling.server import LabelPage, label
from judgecal.messages import AmbiguousError, InputError
from judgecal.results.audit import Audit, CriteriaAudit, CriteriaLabelAudit, LabelAudit
from judgecal.results.base import Provenance, Result, ResultFrame
from judgecal.results.comparison import Comparison, Counts
from judgecal.results.correction import BatchCorrection, Correction
from judgecal.results.gate import Gate
from judgecal.results.loading import load
from judgecal.results.monitor import Monitor
from judgecal.results.plan import Plan
from judgecal.results.run import DryRun, Probe
from judgecal.results.summaries import Demo
from judgecal.runner.probe import probe
from judgecal.runner.prompts import Prompt
from judgecal.runner.run import run
from judgecal.runner.setup import CallOptions
from judgecal.stats.intervals import Estimate

__all__ = [
    "AmbiguousError",
    "Audit",
    "BatchCorrection",
    "CallOptions",
    "Comparison",
    "Correction",
    "Counts",
    "CriteriaAudit",
    "CriteriaLabelAudit",
    "Demo",
    "DryRun",
    "Estimate",
    "Gate",
    "InputError",
    "LabelAudit",
    "LabelOptions",
    "LabelPage",
    "Monitor",
    "Plan",
    "Probe",
    "Prompt",
    "Provenance",
    "Result",
    "ResultFrame",
    "ValueOptions",
    "anchors",
    "audit",
    "compare",
    "correct",
    "counts",
    "demo",
    "gate",
    "import_logs",
    "label",
    "load",
    "monitor",
    "plan",
    "probe",
    "run",
    "sample",
    "source",
]
