"""After `counts`, the suggested plan is for the rates that were observed."""

import pytest


@pytest.mark.parametrize(
    ("arms", "options"),
    [
        ("9/10 6/10", "--rate 60% --gap 30%"),
        ("0/3 3/3", "--rate 0% --gap 100%"),
        ("10/10 10/10", "--rate 90% --gap 10%"),
    ],
)
def test_the_plan_is_for_the_observed_rates(cli, arms, options):
    assert f"judgecal plan arms {options}" in cli("counts", *arms.split()).output
    assert cli("plan", "arms", *options.split()).exit_code == 0
