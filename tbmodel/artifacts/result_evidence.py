"""What a bundle stores about the other drugs' results that its model uses."""

from typing import Any

from tbmodel.data.parsing.result_timing import ResultTiming
from tbmodel.evaluation.knowledge_levels import KnowledgeLevel, KnowledgeShares
from tbmodel.evaluation.performance import Performance
from tbmodel.model.drug_results import ResultPrior
from tbmodel.stats.intervals import Estimate
from tbmodel.storage.serialization import SerializableModel


class CountryValidation(SerializableModel):
    """One population's scores under a model fitted without its country, and given only its prevalence."""

    country: str  # ISO 3166 alpha-3 code
    has_history: bool  # patients with age and treatment history, as opposed to isolates
    patient_count: int
    resistant_count: int
    auc: Estimate
    mean_risk: float
    gain: Estimate  # net benefit per patient over the better baseline, averaged over SUMMARY_TRADE_OFFS

    @property
    def mean_risk_error(self) -> float:
        """Return the mean risk minus the prevalence."""
        return self.mean_risk - self.resistant_count / self.patient_count


class IsolateCollection(SerializableModel):
    """The collection to which a bundle's own `ResultPrior` was fitted."""

    isolate_count: int
    country_count: int
    validations: tuple[CountryValidation, ...]
    assumed_shares: KnowledgeShares  # those of `Bundle.performance`


class ResultEvidence(SerializableModel):
    """The performance at each knowledge level, and what is needed to move the results' effects to another setting."""

    timing: ResultTiming
    # In a register, "culture" stands for every result that the register has.
    levels: dict[KnowledgeLevel, Performance]
    levels_without_district: dict[KnowledgeLevel, Performance] | None = None
    prior: ResultPrior | None = None  # None if the results are ordinary predictors, which apply only at home
    collection: IsolateCollection | None = None  # None for a model of one register

    def to_summary(self) -> dict[str, Any]:
        """Return the JSON-serializable part of `tbmodel show --json`."""
        summary = {
            "timing": self.timing.model_dump(),
            "auc": {level: performance.out_of_sample.scores["auc"].value for level, performance in self.levels.items()},
            "international_prior": self.prior is not None,
        }
        return summary | (self.collection.model_dump() if self.collection else {})
