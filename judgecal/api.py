"""The public API. Every name here is also available as `judgecal.NAME`."""

from judgecal.analysis.audit import audit
from judgecal.analysis.audit_result import Audit, CriteriaAudit
from judgecal.analysis.batch import BatchCorrection
from judgecal.analysis.correct import Correction, correct
from judgecal.analysis.demo import Demo, demo
from judgecal.analysis.result import Result
from judgecal.messages import InputError
from judgecal.report import views
from judgecal.runner.probe import Probe, probe
from judgecal.runner.prompts import Prompt
from judgecal.runner.results import DryRun
from judgecal.runner.run import run
from judgecal.runner.setup import CallOptions
from judgecal.stats.estimate import Estimate

__all__ = [
    "Audit",
    "BatchCorrection",
    "CallOptions",
    "Correction",
    "CriteriaAudit",
    "Demo",
    "DryRun",
    "Estimate",
    "InputError",
    "Probe",
    "Prompt",
    "audit",
    "correct",
    "demo",
    "probe",
    "run",
]

Result.views.update(text=views.as_text, page=views.as_page, notebook=views.as_notebook_cell)
