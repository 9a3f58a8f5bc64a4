"""Benchmark of the accuracy of programme plans, on simulated, biased registers with known risks."""

from tests.support.plan_truth import compute_mean_plan_metrics

SEEDS = range(1000, 1060)  # disjoint from the seeds, 5000 and above, on which the estimator was developed


def main() -> None:
    print(f"Means over {len(SEEDS)} simulated registers\n{compute_mean_plan_metrics(SEEDS, -1).round(3).to_string()}")
