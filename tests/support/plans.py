"""Bundles, region counts and assumptions shared by the planning tests."""

from functools import cache

import tbmodel
from tbmodel.api.planning import build_plan
from tbmodel.simulation.flaws import FlawedPopulation
from tbmodel.simulation.population import Population
from tests.support.plan_truth import count_by_region_and_year
from tests.support.registers import FAST_TRAINING_OPTIONS

FLAWED_REGISTER = FlawedPopulation(Population(3, prevalence=0.3)).simulate_register(3000, 3)
REGION_COUNTS = count_by_region_and_year(FLAWED_REGISTER)
DETAILED_ASSUMPTIONS = {
    **{"caseload": 300, "tests": 90, "longer": 60, "suspected": 8, "suspected_resistant": 45, "no_result": 20},
    **{"sensitivity": 86, "specificity": 95, "days": 10, "routine": 40, "routine_days": 70},
    **{"dlm_price": 1700, "flq_price": 90, "test_price": 41},
}


@cache
def get_bundle(name):
    """Return the shipped bundle `name` or, for "flawed", a bundle trained on `FLAWED_REGISTER`."""
    if name == "flawed":
        return tbmodel.train(FLAWED_REGISTER, **FAST_TRAINING_OPTIONS)
    return tbmodel.load(name)


def build_test_plan(bundle_name, trade_off, use_region_counts=False, setting="own", **assumptions):
    """Build a ProgrammePlan for `get_bundle(bundle_name)`, over `REGION_COUNTS` if `use_region_counts`."""
    regions = REGION_COUNTS if use_region_counts else None
    return build_plan(get_bundle(bundle_name), trade_off, setting=setting, regions=regions, assumptions=assumptions)
