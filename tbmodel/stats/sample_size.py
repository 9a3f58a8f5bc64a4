"""Riley's minimum sample size for a model of a binary outcome (Stat Med 2019, doi:10.1002/sim.7992)."""

from math import ceil, log

ASSUMED_SHARE_OF_MAX_R2 = 0.15  # Riley's recommendation when no earlier model provides an R²


def compute_riley_sample_sizes(
    parameter_count: int, prevalence: float, r2: float | None = None
) -> tuple[int, int, int]:
    """Return the sample sizes for shrinkage of at most 10%, optimism in R² of at most 0.05, and prevalence ±0.05.

    `r2` is the expected Cox-Snell R².
    """
    max_r2 = 1 - (prevalence**prevalence * (1 - prevalence) ** (1 - prevalence)) ** 2
    expected_r2 = ASSUMED_SHARE_OF_MAX_R2 * max_r2 if r2 is None else r2

    def compute_size_for_shrinkage(shrinkage: float) -> int:
        return ceil(parameter_count / ((shrinkage - 1) * log(1 - expected_r2 / shrinkage)))

    shrinkage_size = compute_size_for_shrinkage(0.9)
    optimism_size = compute_size_for_shrinkage(expected_r2 / (expected_r2 + 0.05 * max_r2))
    prevalence_size = ceil((1.96 / 0.05) ** 2 * prevalence * (1 - prevalence))
    return shrinkage_size, optimism_size, prevalence_size
