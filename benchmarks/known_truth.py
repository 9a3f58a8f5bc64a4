"""Benchmark of the true and reported performance of `auto`, on simulated registers with known risks."""

import pandas as pd

from tests.support.known_truth import CLEAN_SCENARIOS, FLAWED_SCENARIOS, compute_mean_model_metrics

# Disjoint from the seeds, 5000 and above, on which the priors were tuned.
CLEAN_SEEDS = range(1000, 1200)
FLAWED_SEEDS = range(1000, 1100)


def main() -> None:
    for scenarios, seeds, title in (
        (CLEAN_SCENARIOS, CLEAN_SEEDS, "540 patients"),
        (FLAWED_SCENARIOS, FLAWED_SEEDS, "3,000 patients, 8 years"),
    ):
        results = pd.DataFrame(
            {name: compute_mean_model_metrics(scenario, seeds, -1) for name, scenario in scenarios.items()}
        )
        oracle_gain = results.loc["gain of the true risks"]
        results.loc["share of the possible gain"] = results.loc["true gain"] / oracle_gain.where(oracle_gain > 1e-9)
        print(f"Means over {len(seeds)} simulated registers of {title}\n{results.round(4).to_string()}", flush=True)
