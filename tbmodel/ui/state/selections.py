"""The user's selections and numeric inputs, which are mirrored in the query parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from tbmodel.artifacts.bundle import Bundle
from tbmodel.data.readers.result_shares import convert_percentages
from tbmodel.evaluation.knowledge_levels import KnowledgeShares
from tbmodel.evaluation.performance import ThresholdRule
from tbmodel.model.drug_results import LocalMix, ResultMethod
from tbmodel.planning.assumptions import DEFAULT_ASSUMPTIONS, NUMERIC_ASSUMPTIONS, Aim, Assumptions, build_assumptions
from tbmodel.policies.comparison import ProgrammeResources, RapidTest
from tbmodel.policies.region_settings import REGION_KEY_PREFIX
from tbmodel.policies.setting import SOURCE_POPULATION_KEY
from tbmodel.ui.state.numeric_inputs import MIX_INPUT_NAMES, NUMERIC_INPUTS, format_numeric_input, parse_numeric_input

# Setting choices whose prevalence comes from the "resistant" and "tested" inputs.
LOCAL_COUNTS = "counts"
SOURCE_POPULATION_COUNTS = "own-counts"
COUNT_SETTINGS = (LOCAL_COUNTS, SOURCE_POPULATION_COUNTS)


@dataclass(slots=True)
class Selections:
    """The model, setting, trade-off and other options of one session. It holds no patient data."""

    model: str  # a key of `ModelCatalog.bundles`
    regimen: str
    language: str | None = None  # None uses the browser's language
    setting_choice: str | None = None  # SOURCE_POPULATION_KEY, one of COUNT_SETTINGS, a country code or a region key
    source_population: str | None = None  # the population that `setting_choice` is specific to, if any
    trade_off: float | None = None  # None uses the bundle's default
    rule: ThresholdRule | None = None  # None uses the bundle's rule
    presented_example: str | None = None  # the example patient on the Present page
    compared_models: tuple[str, ...] | None = None  # None uses the default comparison
    aim: Aim = "regimen"
    result_method: ResultMethod | Literal[""] | None = None  # "" and None mean that it is unknown
    input_texts: dict[str, str] = field(default_factory=dict)  # unparsed text, by the keys of NUMERIC_INPUTS

    def select_setting(self, setting_choice: str, bundle: Bundle) -> None:
        """Store `setting_choice`, and the population of `bundle` if the choice is specific to it."""
        is_source_population = setting_choice in (SOURCE_POPULATION_KEY, SOURCE_POPULATION_COUNTS)
        is_source_region = setting_choice.startswith(REGION_KEY_PREFIX)
        self.setting_choice = setting_choice or None
        self.source_population = bundle.provenance.population if is_source_population or is_source_region else None

    def set_trade_off(self, trade_off: float) -> None:
        """Store `trade_off`, rounded to two decimals."""
        self.trade_off = round(trade_off, 2) + 0.0  # the addition converts -0.0 and integers to plain floats

    def get_trade_off(self, bundle: Bundle) -> float:
        """Return the selected trade-off, or the default of `bundle` if none is selected."""
        return bundle.default_trade_off if self.trade_off is None else self.trade_off

    def parse_input(self, name: str) -> float | None:
        """Return the value of the numeric input `name`, or None if it is empty. Raises InputError if it is invalid."""
        return parse_numeric_input(self.input_texts.get(name, ""), NUMERIC_INPUTS[name])

    def build_local_mix(self) -> LocalMix:
        """Build the local mix of other drugs' results from its inputs. Raises InputError if one is invalid."""
        percentages = {name: self.parse_input(input_name) for name, input_name in MIX_INPUT_NAMES.items()}
        stated_percentages = {name: value for name, value in percentages.items() if value is not None}
        return LocalMix(self.result_method or None, convert_percentages(stated_percentages))

    def build_knowledge_shares(self) -> KnowledgeShares | None:
        """Build the shares from their inputs; None if both are empty. Raises InputError if they are invalid."""
        return KnowledgeShares.from_percentages(self.parse_input("lpa"), self.parse_input("culture"))

    def build_programme(self) -> ProgrammeResources:
        """Build the DLM supply and rapid test from their inputs, converting percentages to fractions.

        Raises InputError if an input is invalid, so that a default never replaces it silently.
        """
        self.build_knowledge_shares()
        supply_percent = self.parse_input("supply")
        supply = 1.0 if supply_percent is None else supply_percent / 100
        test_percentages = {name: self.parse_input(name) for name in RapidTest._fields}
        test_fractions = {name: percent / 100 for name, percent in test_percentages.items() if percent is not None}
        return ProgrammeResources(supply, RapidTest(**test_fractions))

    def build_assumptions(self) -> Assumptions:
        """Build the planning assumptions from their inputs and `aim`. Raises InputError if an input is invalid."""
        values = {name: self.parse_input(name) for name in NUMERIC_ASSUMPTIONS}
        return build_assumptions(values | {"aim": self.aim})

    @property
    def untested_odds_ratio(self) -> float:
        """The odds ratio of resistance in untested versus similar tested patients; 1.0 if the input is empty."""
        return self.parse_input("untested") or 1.0

    def set_assumption_values(self, values: Mapping[str, float | None]) -> None:
        """Write `values` to their inputs. A value that is None or equals its default clears the input."""
        for name, value in values.items():
            if value is None or value == DEFAULT_ASSUMPTIONS[name]:
                self.input_texts[name] = ""
            else:
                self.input_texts[name] = format_numeric_input(value)
