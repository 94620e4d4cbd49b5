"""From verdicts and labels to corrected rates and gaps. Every analysis builds on this."""
