"""Migrations between bundle formats. They use stored keys, and frozen copies of the constants of their time."""

from typing import Any

import numpy as np

from tbmodel.stats.intervals import compute_wilson_interval


def _build_format_2_thresholds() -> np.ndarray:
    exact = 1 / (1 + np.arange(101) / 10)
    uniform = np.arange(200) / 200
    distance_to_exact = np.abs(uniform[:, None] - exact).min(axis=1)
    return np.sort(np.concatenate([exact, uniform[distance_to_exact > 1e-9]]))


def migrate_to_format_3(content: dict[str, Any]) -> dict[str, Any]:
    """Add each histogram set's threshold grid, and the prevalence, which in format 2 was that of the tested."""
    histogram_sets = []
    for performance in filter(None, [content["performance"], content["performance_without_district"]]):
        histogram_sets += performance.values()
    if content.get("transport"):
        histogram_sets.append(content["transport"]["result"])
    for histogram_set in histogram_sets:
        histogram_set["thresholds"] = _build_format_2_thresholds()
    return content | {"prevalence": compute_wilson_interval(content["flow"]["resistant"], content["flow"]["used"])}


def migrate_to_format_4(content: dict[str, Any]) -> dict[str, Any]:
    """Mark the bundle as having no regional forecast; one is derived from its subgroups on demand."""
    return content | {"knows_regions": False}
