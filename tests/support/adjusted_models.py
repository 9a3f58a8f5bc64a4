"""The shipped bundles as adjusted models, and Hypothesis strategies over them."""

from hypothesis import strategies as st

import tbmodel
from tbmodel.evaluation.performance import THRESHOLD_RULES
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.setting import parse_setting
from tbmodel.stats.net_benefit import TRADE_OFFS

SHIPPED_BUNDLES = {name: tbmodel.load(name) for name in ("moldova", "demo", "demo-network")}


def build_adjusted_model(name="moldova", setting="own", rule="calibrated"):
    """Return the shipped bundle `name` in `setting`, under the threshold rule `rule`."""
    return AdjustedModel(SHIPPED_BUNDLES[name], parse_setting(setting), rule)


TRADE_OFF_STRATEGY = st.sampled_from(TRADE_OFFS.tolist())
ADJUSTED_MODEL_STRATEGY = st.builds(
    build_adjusted_model,
    st.sampled_from(list(SHIPPED_BUNDLES)),
    st.sampled_from(["own", "IND", "UKR", "0/40", "75/80"]),
    st.sampled_from(THRESHOLD_RULES),
)
