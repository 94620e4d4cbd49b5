"""How figures are written for people."""

from dataclasses import dataclass, replace

from judgecal.stats.intervals import Estimate

UNDEFINED = "n/a"


@dataclass(frozen=True)
class NumberFormat:
    """A way to write one kind of figure.

    Attributes:
        factor: What to multiply by.
        suffix: What follows a figure in a table.
        unit_word: What follows a difference in a sentence.
    """

    factor: float = 1
    digits: int = 2
    signed: bool = False
    suffix: str = ""
    unit_word: str = ""

    def number(self, value: float) -> str:
        """A figure with no suffix."""
        shown = round(value * self.factor, self.digits) + 0.0
        sign = "+" if self.signed and shown else ""
        return f"{shown:{sign},.{self.digits}f}".replace("-", "−")

    def value(self, estimate: Estimate | float | None) -> str:
        """A figure alone."""
        value = estimate.value if isinstance(estimate, Estimate) else estimate
        return UNDEFINED if value is None else self.number(value) + self.suffix

    def interval(self, estimate: Estimate) -> str:
        """An interval in brackets, after a space, or nothing if there is none."""
        if estimate.low is None or estimate.high is None:
            return ""
        return f" ({self.number(estimate.low)} to {self.number(estimate.high)})"

    def cell(self, estimate: Estimate) -> str:
        """A figure and its interval, for a table."""
        return self.value(estimate) + self.interval(estimate)

    def magnitude(self, estimate: Estimate | float) -> str:
        """The size of a difference, for a sentence, as in '4.3 points'."""
        value = estimate.value if isinstance(estimate, Estimate) else estimate
        return UNDEFINED if value is None else self.number(abs(value)).lstrip("+") + self.unit_word

    @property
    def unsigned(self) -> "NumberFormat":
        """The same units with no plus sign, for a lead whose direction is given in words."""
        return replace(self, signed=False)

    def phrase(self, estimate: Estimate) -> str:
        """A difference and its interval, for a sentence, as in '−4.3 points (−8.8 to +0.2)'."""
        if estimate.value is None:
            return f"unknown ({estimate.reason})"
        return self.value(estimate) + self.unit_word + self.interval(estimate)


PERCENT = NumberFormat(100, 1, suffix="%")
WHOLE_PERCENT = NumberFormat(100, 0, suffix="%")
POINTS = NumberFormat(100, 1, signed=True, unit_word=" points")
DECIMAL = NumberFormat()


def format_level(confidence: float) -> str:
    """A confidence level, as in '95%'."""
    return f"{100 * confidence:.4g}%"


def format_dollars(amount: float | None) -> str:
    """An amount of money."""
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def format_p_value(p: float) -> str:
    """A p-value after its 'p', as in '= 0.289' or '< 0.001'."""
    return "< 0.001" if p < 0.001 else f"= {p:.3g}"
