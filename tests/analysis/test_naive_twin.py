"""The fast estimator against its slow twin, and the matrix product against pair by pair."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import judgecal
from judgecal.stats.contrasts import InfluenceMatrix
from tests import naive
from tests.helpers import estimates_in

SHAPES = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 10**6),
        "n_agents": st.integers(2, 4),
        "most_runs": st.integers(1, 3),
        "unscored": st.sampled_from([0, 0.1]),
        "absent": st.sampled_from([0, 0.15]),
        "same_tasks": st.booleans(),
    }
)


def generated(seed, n_agents, most_runs, unscored, absent, same_tasks, n_tasks=24):
    """Each agent's rows. Every agent ran the first three tasks, and they are labelled."""
    rng = np.random.default_rng(seed)
    chosen, agents = rng.random(n_tasks) < 0.4, {}
    for agent in "abcd"[:n_agents]:
        chosen = chosen if same_tasks else rng.random(n_tasks) < 0.4
        rate, accuracy, agents[agent] = rng.uniform(0.1, 0.9), rng.uniform(0.6, 1), []
        for task in (t for t in range(n_tasks) if t < 3 or rng.random() >= absent):
            for run in range(rng.integers(most_runs) + 1):
                truth = int(rng.random() < rate)
                verdict = truth if rng.random() < accuracy else 1 - truth
                verdict = None if rng.random() < unscored else verdict
                label = truth if task < 3 or chosen[task] else None
                agents[agent].append(naive.Row(task, run, verdict, label))
    return agents


def as_table(agents):
    table = pd.concat(pd.DataFrame(rows).assign(agent=name) for name, rows in agents.items())
    return table.assign(task=table["task"].map("t{:02d}".format))


@given(SHAPES)
def test_rates_and_gaps_agree_with_the_twin(shape):
    agents = generated(**shape)
    audit = judgecal.audit(as_table(agents), labels_drawn="random")
    for agent in audit.agents:
        rate = naive.Rate(agents[agent.agent])
        assert (agent.corrected.value, agent.corrected.se) == approx(
            (rate.value, rate.se), abs=1e-7
        )
    for gap in audit.gaps:
        found = (gap.corrected.value, *gap.corrected.limits, gap.corrected.se)
        assert found == approx(naive.gap(agents[gap.baseline], agents[gap.candidate]), abs=1e-6)


@pytest.mark.parametrize("scale", [None, "0-1"])
@given(shape=SHAPES)
def test_the_matrix_product_gives_what_each_pair_alone_does(shape, scale):
    table = as_table(generated(**shape | {"n_agents": 4, "absent": 0, "unscored": 0}))
    used, variances = [], InfluenceMatrix.variances

    def numbers():
        audit = judgecal.audit(table, labels_drawn="random", scale=scale, label_scale=scale)
        return [e[key] for e in estimates_in(audit.to_dict()) for key in ("low", "high", "se")]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            InfluenceMatrix, "variances", lambda *given: used.append(1) or variances(*given)
        )
        together = numbers()
        patch.setattr(InfluenceMatrix, "stack", lambda columns: None)
        assert numbers() == approx(together, abs=1e-6)
    assert used
