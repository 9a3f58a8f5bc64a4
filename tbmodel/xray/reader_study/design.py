"""Randomised assignment of assistance and case order to readers."""

from collections.abc import Iterator

import numpy as np

from tbmodel.stats.splits import assign_patient_folds

MAX_ATTEMPTS = 50


def assign_cases(has_tb: np.ndarray, reader_count: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, for each reader, a permutation of the case indices and a mask of the assisted cases.

    Half of the TB cases and half of the others are assisted. Every second reader gets the complement of the previous
    mask, so that each case is read equally often in both conditions. A mask is resampled up to `MAX_ATTEMPTS` times to
    avoid duplicates, which would confound the effect of assistance with the differences between readers.
    """
    rng = np.random.default_rng(seed)
    case_count = len(has_tb)
    is_assisted = np.zeros(case_count, bool)
    used_masks: set[bytes] = set()
    for reader_index in range(reader_count):
        if reader_index % 2 == 1:
            is_assisted = ~is_assisted
        else:
            for _attempt in range(MAX_ATTEMPTS):
                is_assisted = assign_patient_folds(has_tb, np.arange(case_count), 2, rng) == 0
                if is_assisted.tobytes() not in used_masks:
                    break
        used_masks.add(is_assisted.tobytes())
        yield rng.permutation(case_count), is_assisted
