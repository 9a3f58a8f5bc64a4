"""The shipped international model: its settings, its claims, and its validation on real data."""

import io
import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import tbmodel
from tbmodel.api.shipped_models import train_international
from tbmodel.errors import InputError
from tbmodel.training.international.isolates import read_isolates
from tbmodel.training.international.prior_fitting import fit_result_prior
from tests.support.drug_results import RESULT_NAMES, simulate_result_register

BUNDLE = tbmodel.load("international")
PATIENT = {"age": 40, "previously_treated": "no"}
RESISTANT_RESULTS = {"inh": "R", "emb": "R", "pza": "R", "stm": "R"}


def estimate_risk(answers, **options):
    return tbmodel.recommend(BUNDLE, PATIENT | answers, **{"setting": "60/200"} | options).risk


def build_all_patterns():
    values = [["R", "S", ""]] * 4 + [["yes", "no", ""]] * 2
    return pd.DataFrame(product(*values), columns=RESULT_NAMES).assign(**PATIENT)


@pytest.mark.parametrize("setting", ["MDA", "IND", "31/240"])
def test_risk_without_results_equals_that_of_moldova(setting):
    patients = pd.DataFrame({"age": [20, 45, 70], "previously_treated": ["yes", "no", ""]})
    international, moldova = (
        tbmodel.predict(name, patients, setting=setting, intervals=True) for name in ("international", "moldova")
    )
    for column in ("risk", "risk_low", "risk_high"):
        assert international[column].tolist() == pytest.approx(moldova[column].tolist(), abs=1e-9)


def test_no_risk_without_a_setting(cli, tmp_path):
    (tmp_path / "list.csv").write_text("id,age,emb,flq\nP-1,40,R,\nP-2,40,R,R\n")
    result = cli("predict", "international", "list.csv", "--regimen", "longer")
    table = pd.read_csv(io.StringIO(result.stdout))
    assert table.risk.isna().all()
    assert table.recommendation.fillna("").tolist() == ["", "DLM"]
    assert "no population of its own" in result.stderr
    for function in (tbmodel.policy, tbmodel.plan, tbmodel.pocket):
        for setting in (None, "own", "own:31/240"):
            with pytest.raises(InputError, match="no population of its own"):
                function(BUNDLE, setting=setting)
    assert json.loads(cli("show", "international", "--json").stdout)["prevalence"] is None


@pytest.mark.parametrize("options", [{}, {"setting": "ZAF"}, {"method": "genotype"}, {"mix": {"emb": 100, "inh": 99}}])
def test_unknown_result_gives_a_risk_between_those_of_its_answers(options):
    risks = tbmodel.predict(BUNDLE, build_all_patterns(), **{"setting": "60/200"} | options).risk
    log_odds = logit(risks.to_numpy()).reshape([3] * 6)
    for axis in range(6):
        resistant, susceptible, unknown = np.moveaxis(log_odds, axis, 0)
        assert (unknown >= np.minimum(resistant, susceptible) - 1e-4).all()
        assert (unknown <= np.maximum(resistant, susceptible) + 1e-4).all()


def test_risk_does_not_depend_on_the_other_rows():
    patients = build_all_patterns()
    risks = tbmodel.predict(BUNDLE, patients, setting="PER").risk
    assert tbmodel.predict(BUNDLE, patients[:30], setting="PER").risk.tolist() == pytest.approx(risks[:30].tolist())


def test_stated_mix_moves_the_risk_and_narrows_its_interval():
    unknown = estimate_risk(RESISTANT_RESULTS, setting="3000/10000")
    common = estimate_risk(RESISTANT_RESULTS, setting="3000/10000", mix=dict.fromkeys(RESISTANT_RESULTS, 97))
    rare = estimate_risk(RESISTANT_RESULTS, setting="3000/10000", mix={"inh": 80, "emb": 20, "pza": 15, "stm": 30})
    assert common.value < unknown.value < rare.value
    assert common.high - common.low < 0.6 * (unknown.high - unknown.low)
    assert estimate_risk({"emb": "R"}, method="genotype").value < estimate_risk({"emb": "R"}, method="phenotype").value


def test_mix_from_a_register_equals_its_stated_shares(cli, tmp_path):
    register = simulate_result_register(200, 0)[["age", "emb", "pza"]]
    register.to_csv(tmp_path / "register.csv", index=False)
    (tmp_path / "list.csv").write_text("age,emb,pza\n40,R,S\n")
    shares = ",".join(f"{name}={100 * (register[name] == 'R').mean()}" for name in ("emb", "pza"))
    counted, stated, unknown = (
        pd.read_csv(io.StringIO(cli("predict", "international", "list.csv", "--setting", "60/200", *mix).stdout)).risk[
            0
        ]
        for mix in (["--mix", "register.csv"], ["--mix", shares], [])
    )
    assert counted == pytest.approx(stated)
    assert counted != pytest.approx(unknown)
    with pytest.raises(InputError, match="gives no local mix"):
        estimate_risk({}, mix=register[:20])


@pytest.mark.parametrize("options", [{"mix": {"flq": 3}}, {"mix": {"emb": 120}}, {"method": "culture"}])
def test_invalid_mix_is_rejected(options):
    with pytest.raises(InputError, match=next(iter(options))):
        estimate_risk({}, **options)


@pytest.mark.parametrize(("levels", "results"), [(["susceptible", "resistant"], "SR"), (["no", "yes"], [None, None])])
def test_result_declared_as_predictor_by_a_stored_map_counts_if_its_levels_are_results(levels, results):
    column_map = {"predictors": {"emb": {"levels": levels}}, "values": {"emb": dict(zip("01", levels, strict=True))}}
    patients = pd.DataFrame({"emb": ["0", "1"]}).assign(**PATIENT)
    risks = tbmodel.predict(BUNDLE, patients, setting="60/200", columns=column_map).risk
    assert risks.tolist() == pytest.approx([estimate_risk({"emb": result}).value for result in results])


def test_policy_and_plan_gain_only_from_the_patients_who_have_results():
    def compute_policy(name, **shares):
        return tbmodel.policy(name, 2, setting="300/1000", **shares).iloc[0, 1:5].tolist()

    assert compute_policy("international", lpa=0, culture=0) == pytest.approx(compute_policy("moldova"), abs=0.11)
    none, culture, half = (np.array(compute_policy("international", culture=share)) for share in (0, 100, 50))
    assert half == pytest.approx((none + culture) / 2, abs=0.11)
    assert half != pytest.approx(none, abs=0.5)

    def compute_plan(name, **shares):
        return tbmodel.plan(name, 2, setting="300/1000", caseload=1000, **shares)["answer"]

    assert compute_plan("international", culture=0) != compute_plan("international", culture=100)


def test_plan_for_a_table_of_regions_needs_no_setting():
    regions = pd.DataFrame({"region": ["A", "B"], "year": 2025, "notified": 200, "tested": 150, "resistant": [15, 60]})
    assert [region["district"] for region in tbmodel.plan(BUNDLE, 2, regions=regions)["regions"]] == ["B", "A"]


def test_stored_validation_meets_its_published_figures():
    *countries, register = BUNDLE.collection.validations
    assert len(countries) == 16
    assert np.mean([country.auc.value for country in countries]) >= 0.65
    assert np.mean([abs(country.mean_risk_error) for country in countries]) <= 0.03
    assert np.mean([country.gain.value for country in countries]) >= 0.037
    assert register.auc.value >= 0.70
    assert register.gain.value >= 0.04


def test_local_mix_centres_the_risks_of_moldovas_patients(data_directory):
    path = data_directory / "moldova/tbl_WGS_allRR.csv"
    options = {"columns": "moldova", "ignore_results": True, "method": "genotype"}
    table = tbmodel.predict(BUNDLE, path, setting="189/674", mix=path, **options)
    outcome = pd.read_csv(path).iloc[:, 9:12].any(axis=1)
    is_scored = table.risk.notna()
    assert table.risk.mean() == pytest.approx(outcome.mean(), abs=0.01)
    assert roc_auc_score(outcome[is_scored], table.risk[is_scored]) > 0.7


def test_prior_does_not_follow_the_collections_prevalence(data_directory):
    isolates = read_isolates(data_directory / "cryptic/rr_drug_results.csv")
    is_kept = ~isolates.is_resistant | (np.random.default_rng(0).random(len(isolates)) < 0.5)
    prior = fit_result_prior(isolates.select_rows(is_kept))
    assert prior.phenotypes.mean[7:12] == pytest.approx(BUNDLE.result_prior.phenotypes.mean[7:12], abs=0.2)


@pytest.mark.slow
def test_retraining_reproduces_the_shipped_model(data_directory, tmp_path):
    paths = [data_directory / "cryptic/rr_drug_results.csv", data_directory / "moldova/tbl_WGS_allRR.csv"]
    retrained = train_international(*paths, tmp_path / "model", columns="moldova", bootstraps=2, jobs=1)
    for setting in ("IND", "31/240"):
        shipped_risks, risks = (
            tbmodel.predict(bundle, build_all_patterns(), setting=setting).risk for bundle in (BUNDLE, retrained)
        )
        assert risks.tolist() == pytest.approx(shipped_risks.tolist(), abs=1e-4)
    gains = [[country.gain.value for country in bundle.collection.validations] for bundle in (BUNDLE, retrained)]
    assert gains[1] == pytest.approx(gains[0], abs=1e-3)
