"""Language-independent columns shared by the exported tables."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tbmodel.language import ENGLISH, speaking
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.region_settings import COUNTS_KEY_PREFIX, REGION_KEY_PREFIX
from tbmodel.policies.setting import parse_setting
from tbmodel.stats.intervals import Band


@speaking(ENGLISH)
def get_english_setting_name(model: AdjustedModel) -> str:
    """Return the English name of `model.setting`, whichever language was active when the setting was created."""
    key = model.setting.key
    if not key or key.startswith((REGION_KEY_PREFIX, COUNTS_KEY_PREFIX)):
        return model.setting.name
    return parse_setting(key).name or model.setting_name


@speaking(ENGLISH)
def add_context_columns(table: pd.DataFrame, model: AdjustedModel) -> pd.DataFrame:
    """Return `table` with English `rule`, `setting` and `model` columns, which make an export self-describing."""
    return table.assign(rule=model.rule, setting=get_english_setting_name(model), model=model.bundle.label)


def build_band_columns(bands: Mapping[str, Band]) -> dict[str, np.ndarray]:
    """Expand each band into the columns `<name>`, `<name>_low` and `<name>_high`, rounded to five decimals."""
    return {
        name + suffix: np.round(values, 5)
        for name, band in bands.items()
        for suffix, values in zip(("", "_low", "_high"), band, strict=True)
    }
