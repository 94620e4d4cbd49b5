"""How numbers, intervals, prices and p-values are written for people."""

from dataclasses import dataclass, replace

from judgecal.stats.intervals import Estimate

UNDEFINED = "n/a"


@dataclass(frozen=True)
class NumberFormat:
    """A way to write one kind of figure, such as a rate or a gap.

    Attributes:
        factor: What a value is multiplied by, such as 100 for a percentage.
        digits: The number of decimal places.
        signed: Whether a positive number has a plus sign.
        suffix: What always follows a value, such as '%'.
        unit_word: What follows a value in a sentence only, such as ' points'.
    """

    factor: float = 1
    digits: int = 2
    signed: bool = False
    suffix: str = ""
    unit_word: str = ""

    @property
    def unsigned(self) -> "NumberFormat":
        """The same format with no plus sign, for a difference whose direction is given in words."""
        return replace(self, signed=False)

    def number(self, value: float) -> str:
        """The number with no suffix, as in '−4.3'."""
        rounded = round(value * self.factor, self.digits) + 0.0  # Adding zero turns −0.0 into 0.0.
        sign = "+" if self.signed and rounded else ""
        return f"{rounded:{sign},.{self.digits}f}".replace("-", "−")

    def value(self, estimate: Estimate | float | None) -> str:
        """The value with no interval, as in '64.3%'."""
        value = estimate.value if isinstance(estimate, Estimate) else estimate
        return UNDEFINED if value is None else self.number(value) + self.suffix

    def interval(self, estimate: Estimate, remark: str = "") -> str:
        """The interval and any remark on it, as in ' (2.2 to 18.6, joint)'. Empty if undefined."""
        if estimate.low is None or estimate.high is None:
            return ""
        limits = f"{self.number(estimate.low)} to {self.number(estimate.high)}"
        return f" ({limits}, {remark})" if remark else f" ({limits})"

    def cell(self, estimate: Estimate) -> str:
        """The value and its interval for a table, as in '−4.3 (−8.8 to +0.2)'."""
        return self.value(estimate) + self.interval(estimate)

    def phrase(self, estimate: Estimate, remark: str = "") -> str:
        """The value and its interval for a sentence, as in '−4.3 points (−8.8 to +0.2)'."""
        if estimate.value is None:
            return f"unknown ({estimate.reason})"
        return self.value(estimate) + self.unit_word + self.interval(estimate, remark)

    def magnitude(self, estimate: Estimate | float) -> str:
        """The absolute size of a difference for a sentence, as in '4.3 points'."""
        value = estimate.value if isinstance(estimate, Estimate) else estimate
        return UNDEFINED if value is None else self.unsigned.number(abs(value)) + self.unit_word


PERCENT = NumberFormat(100, 1, suffix="%")
WHOLE_PERCENT = NumberFormat(100, 0, suffix="%")
POINTS = NumberFormat(100, 1, signed=True, unit_word=" points")
DECIMAL = NumberFormat()


def format_level(confidence: float) -> str:
    """A confidence level or other probability, as in '95%' or '97.5%'."""
    return f"{100 * confidence:.4g}%"


def format_dollars(amount: float | None) -> str:
    """An amount in US dollars. Less than ten cents gets four decimal places."""
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def round_count(n: float) -> int:
    """An approximate count, to two significant digits."""
    return int(float(f"{n:.2g}"))


def format_p_value(p: float) -> str:
    """What follows the letter p, as in '= 0.289' or '< 0.001'."""
    return "< 0.001" if p < 0.001 else f"= {p:.3g}"
