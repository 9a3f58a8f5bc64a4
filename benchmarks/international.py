"""The international model on real isolates: what knowing the local mix adds, and learning curves with its prior.

Every prior is fitted without the tested country or, to test a country's own mix, without the tested source.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.measure import DATA_DIRECTORY
from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.readers.register import read_cohort
from tbmodel.data.schema.column_map import load_column_map
from tbmodel.data.schema.columns import RESULT_PREDICTORS
from tbmodel.model.drug_results import LocalMix, ResultMethod, ResultPrior, ResultTerm, find_result_indices
from tbmodel.stats.discrimination import compute_auc
from tbmodel.stats.net_benefit import shift_risk
from tbmodel.stats.result_patterns import PATTERN_COUNT
from tbmodel.training.international.country_validation import compute_mean_gain, list_testable_countries
from tbmodel.training.international.isolates import Isolates, read_isolates
from tbmodel.training.international.prior_fitting import add_country_distributions, fit_result_prior
from tbmodel.training.international.trainer import INTERNATIONAL_PREDICTORS
from tbmodel.training.pipelines import build_fitter

TRAINING_SIZES = (100, 300, 1000)
MIN_TEST_COUNT = 100
REPEAT_COUNT = 30


def score_risks(outcome: np.ndarray, risk: np.ndarray) -> dict[str, float]:
    """Return the AUC, the absolute error of the mean risk in points, and the mean gain."""
    error = 100 * abs(risk.mean() - outcome.mean())
    return {"auc": compute_auc(outcome, risk), "error": error, "gain": compute_mean_gain(outcome, risk)}


def build_dataset(isolates: Isolates) -> Dataset:
    """Return the phenotypes and mutations of `isolates` as a dataset."""
    return Dataset(RESULT_PREDICTORS, isolates.phenotypes, isolates.is_resistant, np.arange(len(isolates)))


def predict_in_setting(
    dataset: Dataset, prior: ResultPrior, method: ResultMethod | None, use_shares: bool, country: str = ""
) -> np.ndarray:
    """Return the risks from the results alone, given the prevalence and optionally each result's share."""
    indices = find_result_indices(dataset.schema)
    results = pd.DataFrame(dataset.features[:, indices], columns=[column.name for column in RESULT_PREDICTORS])
    shares = results.mean()[results.count() >= 30].clip(0.005, 0.995) if use_shares else pd.Series()
    distribution = prior.get_distribution(country, method)
    prevalence = dataset.is_resistant.mean()
    term = ResultTerm(predictor_indices=indices, distribution=distribution)
    term = term.transfer(distribution, LocalMix(method, tuple(shares.items())), prevalence)
    return shift_risk(np.full(len(dataset), prevalence), term.compute_log_odds(dataset.features))


def generate_learning_scores(dataset: Dataset, prior: ResultPrior) -> Iterator[dict[str, object]]:
    """Train on random samples of `dataset`, with and without `prior`, and score the remaining rows."""
    rng = np.random.default_rng(0)
    for size in (size for size in TRAINING_SIZES if len(dataset) >= size + MIN_TEST_COUNT):
        for _repeat in range(REPEAT_COUNT):
            training_set, test_set = map(dataset.select_rows, np.split(rng.permutation(len(dataset)), [size]))
            for name, result_prior in (("without the prior", None), ("with the prior", prior)):
                model = build_fitter("auto", result_prior=result_prior)(training_set, rng)
                yield {"size": size, "model": name} | score_risks(
                    test_set.is_resistant, model.predict_risk(test_set.features)
                )


def generate_source_scores(isolates: Isolates) -> Iterator[dict[str, object]]:
    """Hold out one source of a country, and score it with and without the mix of that country's other sources."""
    for source in np.unique(isolates.source):
        for country in list_testable_countries(isolates.select_rows(isolates.source == source)):
            is_held_out = (isolates.source == source) & (isolates.country == country)
            others = isolates.select_rows(~is_held_out)
            if country in others.country:
                prior = add_country_distributions(
                    fit_result_prior(others), others, country, np.zeros((2, PATTERN_COUNT))
                )
                dataset = build_dataset(isolates.select_rows(is_held_out))
                for known, code in (("prevalence", ""), ("and country", country)):
                    risk = predict_in_setting(dataset, prior, None, False, code)
                    yield {"data": "sources", "known": known} | score_risks(dataset.is_resistant, risk)


def main() -> None:
    """Print both comparisons."""
    isolates = read_isolates(DATA_DIRECTORY / "cryptic/rr_drug_results.csv")
    countries = list_testable_countries(isolates)
    priors = {country: fit_result_prior(isolates.select_rows(isolates.country != country)) for country in countries}
    cases = [
        (country, "isolates", build_dataset(isolates.select_rows(isolates.country == country))) for country in countries
    ]
    register_path = DATA_DIRECTORY / "moldova/tbl_WGS_allRR.csv"
    cases.append(
        ("MDA", "patients", read_cohort(register_path, load_column_map("moldova"), INTERNATIONAL_PREDICTORS).dataset)
    )

    mix_records = list(generate_source_scores(isolates))
    learning_records = []
    for country, data, dataset in cases:
        method: ResultMethod = "phenotype" if data == "isolates" else "genotype"
        options = {"prevalence": (None, False), "and method": (method, False), "and shares": (method, True)}
        for known, (stated_method, use_shares) in options.items():
            risk = predict_in_setting(dataset, priors[country], stated_method, use_shares)
            mix_records.append({"data": data, "known": known} | score_risks(dataset.is_resistant, risk))
        labels = {"data": data, "country": country}
        learning_records += [labels | scores for scores in generate_learning_scores(dataset, priors[country])]

    summary = {"auc": ("auc", "mean"), "error": ("error", "mean"), "gain": ("gain", "mean"), "count": ("gain", "size")}
    positive_count = ("gain", lambda gains: (gains > 0).sum())
    print(
        pd.DataFrame(mix_records)
        .groupby(["data", "known"], sort=False)
        .agg(**summary, positive=positive_count)
        .round(3)
    )
    by_country = pd.DataFrame(learning_records).groupby(["data", "size", "model", "country"]).mean()
    print(by_country.groupby(["data", "size", "model"]).agg(**summary).round(3))
    gains = by_country.gain.unstack("model")
    print("Countries that gain from the prior:")
    print((gains["with the prior"] > gains["without the prior"]).groupby(["data", "size"]).sum())


if __name__ == "__main__":
    main()
