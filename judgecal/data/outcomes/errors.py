"""TRANSITIONAL."""

from judgecal.data.outcomes.base import NO_VARIATION as NO_VARIATION
