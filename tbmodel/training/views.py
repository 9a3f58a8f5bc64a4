"""Views of a dataset: the same patients with some predictors masked, on each of which every model is scored."""

from typing import NamedTuple

import numpy as np

from tbmodel.data.cohort.dataset import find_district_index
from tbmodel.data.schema.columns import RESULT_PREDICTORS, Schema
from tbmodel.evaluation.knowledge_levels import KNOWLEDGE_LEVELS, LPA_RESULT_NAMES, KnowledgeLevel


class View(NamedTuple):
    """The predictors that are visible. The default is the dataset as it is."""

    has_district: bool = True  # False corresponds to use in another setting
    level: KnowledgeLevel = "culture"

    def mask_features(self, features: np.ndarray, schema: Schema) -> np.ndarray:
        """Return `features` with NaN for the predictors that are not visible."""
        visible_names = {"none": (), "lpa": LPA_RESULT_NAMES}.get(self.level)
        is_masked = [
            (column.kind == "district" and not self.has_district)
            or (column in RESULT_PREDICTORS and visible_names is not None and column.name not in visible_names)
            for column in schema
        ]
        return np.where(is_masked, np.nan, features) if any(is_masked) else features


def list_views(schema: Schema) -> list[View]:
    """Return the views that differ for `schema`, starting with the dataset as it is."""
    district_options = [True] if find_district_index(schema) is None else [True, False]
    has_results = any(column in RESULT_PREDICTORS for column in schema)
    levels = KNOWLEDGE_LEVELS[::-1] if has_results else KNOWLEDGE_LEVELS[-1:]
    return [View(has_district, level) for has_district in district_options for level in levels]
