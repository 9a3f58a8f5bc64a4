"""Temporal validation on isolates from China: each year is predicted from the earlier years through the public API."""

import numpy as np
import pandas as pd

import tbmodel
from benchmarks.measure import DATA_DIRECTORY
from tbmodel.stats.calibration import compute_brier_score
from tbmodel.stats.discrimination import compute_auc
from tests.support.known_truth import compute_true_gain

FIRST_TEST_YEAR = 2009
MIN_TEST_ISOLATES = 50


def load_isolates() -> pd.DataFrame:
    """Return the rifampicin-resistant isolates in the standard columns."""
    isolates = pd.read_csv(DATA_DIRECTORY / "china/isolates.csv", dtype=str).query("RIF == '1'")
    year = pd.to_numeric(isolates.Time, errors="coerce")
    flq = isolates.FLQ.map({"1": "R", "0": "S"})
    return pd.DataFrame({"district": isolates.Province, "year": year, "flq": flq, "id": isolates.id})


def main() -> None:
    isolates = load_isolates()
    metrics_by_year = {}
    for year, test_isolates in isolates[isolates.year >= FIRST_TEST_YEAR].groupby("year"):
        if len(test_isolates) < MIN_TEST_ISOLATES:
            continue
        bundle = tbmodel.train(isolates[isolates.year < year], bootstraps=2, cv_repeats=1, jobs=1)
        patients = test_isolates[["district"]].fillna("not given").assign(xpert_rif="R")
        risk = tbmodel.predict(bundle, patients, setting="own").risk.to_numpy()
        outcome = (test_isolates.flq == "R").to_numpy()
        metrics_by_year[int(year)] = {
            "isolates": len(test_isolates),
            "resistant": outcome.mean(),
            "mean risk": risk.mean(),
            "error of the mean risk": abs(risk.mean() - outcome.mean()),
            "Brier": compute_brier_score(outcome, risk),
            "AUC": compute_auc(outcome, risk),
            "gain": compute_true_gain(risk, outcome.astype(float)),
        }
    results = pd.DataFrame(metrics_by_year).T
    isolate_count = results.isolates.sum()
    results.loc["weighted mean"] = np.average(results, axis=0, weights=results.isolates)
    print(results.round(4).to_string(), f"\n{isolate_count:.0f} isolates")
