"""What the plans share: reading their settings, their curves and their words."""

from collections.abc import Callable

import numpy as np

from judgecal.checks import at_least, proportion
from judgecal.formatting import POINTS, format_dollars
from judgecal.messages import InputError, count
from judgecal.results.plan import PlanCurve, PlannedDesign

Number = float | str
MAX_TASKS = 1_000_000
MIN_LABELS = 10


def curve(name: str, value: Callable[[int], float], around: int, least: int = 2) -> PlanCurve:
    """Values at sizes up to half as much again as `around`."""
    sizes = np.unique(
        np.linspace(least, max(1.5 * around, 2 * least), 25).round().astype(int)
    ).tolist()
    return PlanCurve(name, tuple(sizes), tuple(map(value, sizes)))


def judge_rates(s: Number, f: Number) -> tuple[float, float]:
    """Read a judge's s and f."""
    hits, slips = proportion(s, "`s`"), proportion(f, "`f`")
    if hits <= slips:
        raise InputError("`s` must be above `f`. Otherwise the judge shows nothing of a true gap.")
    return hits, slips


def gap_size(gap: Number) -> float:
    """Read the gap to find."""
    size = proportion(gap, "`gap`", -1)
    if abs(size) < 1e-5:
        raise InputError("`gap` is zero. Give the smallest gap that would matter, such as 5%.")
    return size


def wanted_power(power: Number) -> float:
    """Read the wanted power."""
    return proportion(power, "`power`", 0.1, 0.999)


def check_room(rate: float, gap: float) -> None:
    """Stop unless a pass rate can move by this gap."""
    if not -1e-9 <= rate + gap <= 1 + 1e-9:
        raise InputError(f"A pass rate of {rate:.1%} has no room for a gap of {gap:.1%}. Lower it.")


def check_sizes(tasks: int | None, runs: int | None, price: float | None, most_runs: int) -> None:
    """Stop unless the sizes and the price lie in their ranges."""
    if tasks is not None:
        at_least(tasks, "`tasks`", 2, MAX_TASKS)
    if runs is not None:
        at_least(runs, "`runs`", 1, most_runs)
    at_least(price or 0, "`price`", 0)


def cost_of(runs: int, price: float | None) -> float | None:
    """What these runs cost, if a price is known."""
    return None if price is None else round(runs * price, 6)


def priced(design: PlannedDesign) -> str:
    """A design's cost, to end a sentence with."""
    return "" if design.cost is None else f", for {format_dollars(design.cost)}"


def answer_of(design: PlannedDesign | None, gap: float, wanted: float) -> str:
    """What a design would find, as a sentence."""
    size = f"a gap of {POINTS.magnitude(gap)}"
    if design is None:
        return f"No such design finds {size} with {wanted:.0%} power. It takes more tasks."
    runs = count(design.runs or 1, "run")
    shape = f"{count(design.tasks, 'task')} × {runs}" if design.tasks else runs
    labelled = f", with {count(design.labels, 'label')} for each," if design.labels else ""
    found = f"would find {size} {design.power:.0%} of the time"
    return f"{shape} of each agent{labelled} {found}{priced(design)}."
