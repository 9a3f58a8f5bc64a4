"""Planning end to end: regional settings, tables of counts, stored bundles, the command and its output files."""

import json

import numpy as np
import pandas as pd
import pytest

import tbmodel
from tbmodel.data.readers.region_counts import read_region_counts
from tbmodel.errors import InputError
from tbmodel.planning.scenarios import ScenarioComparison
from tbmodel.reporting.plan import plan_figures
from tbmodel.tables.reader import Upload
from tests.support.environment import REPOSITORY_ROOT
from tests.support.plan_truth import compute_mean_plan_metrics
from tests.support.plans import DETAILED_ASSUMPTIONS, REGION_COUNTS, build_test_plan, get_bundle
from tests.support.registers import FAST_TRAINING_OPTIONS

PATIENT = {"age": 40, "treatment_history": "relapse"}


def test_recommend_gives_same_risk_for_district_as_predictor_or_setting():
    bundle = get_bundle("flawed")
    predictor_risk = tbmodel.recommend(bundle, PATIENT | {"district": "Simulated 07"}).risk
    setting_risk = tbmodel.recommend(bundle, PATIENT, setting="region: simulated 07").risk
    assert setting_risk.value == pytest.approx(predictor_risk.value)
    assert setting_risk.low < setting_risk.value < setting_risk.high


def test_region_setting_flags_other_districts_and_unknown_names():
    bundle = get_bundle("flawed")
    patients = pd.DataFrame([PATIENT | {"district": name} for name in ("Simulated 07", "Simulated 08")])
    predictions = tbmodel.predict(bundle, patients, setting="region:Simulated 07")
    assert predictions.reasons.str.contains("other_region").tolist() == [False, True]
    with pytest.raises(InputError, match="patients of other districts"):
        tbmodel.validate(bundle, tbmodel.simulate(300, 8), setting="region:Simulated 07")
    with pytest.raises(InputError, match="Did you mean Simulated"):
        tbmodel.policy(bundle, setting="region:Simulated 7x")


@pytest.mark.slow
def test_plan_outperforms_raw_prevalence_and_random_testing_on_flawed_registers():
    metrics = compute_mean_plan_metrics(range(1000, 1016))
    for source in ("from the bundle", "from the table"):
        assert metrics[f"{source}: error"] <= metrics[f"{source}: error of the raw shares"] / 2
        assert metrics[f"{source}: interval holds the truth"] >= 0.9
    assert metrics["λ = 2: times random"] > 1.3
    assert metrics["λ = 2: share that the rule tests"] == pytest.approx(0.25, abs=0.04)


def test_bundle_stores_no_count_that_identifies_a_patient(register):
    register = register.assign(district=np.resize(["North", "South", "East"], len(register)))
    register.loc[0, "district"] = "Hamlet"
    register.loc[1, "sex"] = None
    bundle = tbmodel.train(register, **FAST_TRAINING_OPTIONS)
    assert bundle.regions.names == ("East", "North", "South")
    assert set(bundle.regions.patient_share) == {1 / 3}
    for factor in {group.factor for group in bundle.subgroups}:
        reported_count = sum(group.patient_count for group in bundle.subgroups if group.factor == factor)
        suppressed_count = bundle.flow.used - reported_count
        assert suppressed_count == 0 or suppressed_count >= 10, factor
    assert [group.level for group in bundle.subgroups if group.factor == "Sex"] == ["male", "female"]


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_plan_accepts_every_bundle_format(version):
    summary = tbmodel.plan(REPOSITORY_ROOT / f"tests/data/fixtures/bundle-format-{version}", 2, tests=20)
    assert sum(region["caseload"] for region in summary["regions"]) == summary["caseload"]


def test_plan_covers_every_province_of_real_isolates(data_directory):
    isolates = pd.read_csv(data_directory / "china/isolates.csv", dtype=str).query("RIF == '1'")
    results = isolates.FLQ.map({"1": "R", "0": "S"})
    register = pd.DataFrame({"district": isolates.Province, "year": isolates.Time, "flq": results, "id": isolates.id})
    bundle = tbmodel.train(register, **FAST_TRAINING_OPTIONS)
    regions = pd.DataFrame(tbmodel.plan(bundle, 2, setting="own", caseload=1000, tests=250)["regions"])
    assert len(regions) > 15
    assert regions.tests_given.sum() == 250
    assert regions.notna().drop(columns="share_tested").all(axis=None)
    assert np.average(regions.prevalence, weights=regions.caseload) == pytest.approx(bundle.prevalence.value, abs=0.005)


def parse_region_counts(text):
    """Read the CSV `text` as an uploaded table of region counts."""
    return read_region_counts(Upload("counts.csv", text.encode()))


@pytest.mark.parametrize("separator", [",", "."])
def test_read_region_counts_parses_thousands_separators(separator):
    rows = f"North;1{separator}250;1{separator}050;9\nSouth;50;40;0\n"
    counts = parse_region_counts(f"region;notified;tested;resistant\n{rows}")
    assert counts["notified"].iloc[0] == 1250
    assert counts["tested"].iloc[0] == 1050


def test_read_region_counts_handles_title_localized_headers_and_total_row():
    expected = parse_region_counts("region,year,notified,tested,resistant\nNorth,2023,1200,80,9\nSouth,2023,50,40,0\n")
    actual = parse_region_counts(
        "RR-TB\n\nОбласть;Год;Зарегистрировано;Tested;RESISTANT\n"
        " north;2023;1 200;80;9\nИтого;;1250;120;9\nSouth;2023;50;40;0\n"
    )
    assert actual.drop(columns="region").to_numpy().tolist() == expected.drop(columns="region").to_numpy().tolist()


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("South,2023,50,60,1", "Row 3 .* more tested than notified"),
        ("South,2023,50,6,7", "more resistant than tested"),
        ("NORTH,2023,50,6,1", "repeats a region and year"),
        ("South,,50,6,1", "has no year"),
        ("South,2099,50,6,1", "that has begun"),
        (",2023,50,6,1", "has no region"),
        ("South,2023,50,,1", "has no tested"),
        ("South,2023,50,6,<5", "not understood"),
        ("South,2023,50,6,-1", "unrealistic|has no resistant"),
    ],
)
def test_read_region_counts_rejects_invalid_row(row, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_region_counts(f"region,year,notified,tested,resistant\nNorth,2023,120,80,9\n{row}\nEast,2023,9,8,1\n")


def test_plan_caseload_excludes_totals_discontinued_regions_and_partial_years():
    rows = [(name, year, 100, 60, 12) for name in "ABC" for year in range(2020, 2025)]
    rows += [("Nation", year, 310, 180, 37) for year in range(2020, 2025)]
    rows += [("A", 2025, 20, 9, 2), ("Old", 2020, 9, 9, 2)]
    counts = pd.DataFrame(rows, columns=["region", "year", "notified", "tested", "resistant"])
    notices = []
    assert tbmodel.plan("moldova", regions=counts, notify=notices.append)["caseload"] == 300
    for expected_text in ("other rows: Nation", "latest years: Old", "2025 looks unfinished"):
        assert expected_text in " ".join(notices)


@pytest.mark.parametrize("parameter", ["assumptions", "regions"])
@pytest.mark.parametrize("name", ["absent.toml", "."])
def test_plan_raises_input_error_for_path_that_is_not_a_file(tmp_path, parameter, name):
    with pytest.raises(InputError, match="There is no file at"):
        tbmodel.plan("moldova", **{parameter: tmp_path / name})


def test_plan_command_outputs_match_python_api(cli, tmp_path):
    REGION_COUNTS.replace({"region": {"Simulated 07": "=<b>x"}}).to_csv("counts.csv", index=False)
    command = ["plan", "demo", "--regions", "counts.csv"]
    for file_name in ("a.toml", "plan.xlsx", "plan.html", "plan.csv"):
        assert cli(*command, "--lambda", 3, "--tests", 80, "--assume", "longer=54", "--out", file_name).exit_code == 0
    summary = json.loads(cli(*command, "--assumptions", "a.toml", "--json").stdout)
    assert summary == tbmodel.plan("demo", 3, regions="counts.csv", tests=80, longer=54)

    sheets = pd.read_excel(tmp_path / "plan.xlsx", None, engine="calamine")
    expected_prevalences = [region["prevalence"] for region in summary["regions"]]
    assert sheets["Regions"].prevalence.tolist() == pytest.approx(expected_prevalences)
    assert "=<b>x" in set(sheets["Regions"].district)
    assert "54" in set(sheets["Assumptions"].Value)

    brief = (tmp_path / "plan.html").read_text()
    for sentence in [*summary["answer"][1:], "simulated patients"]:
        assert sentence in brief
    assert "<b>x" not in brief
    assert summary["answer"][2] in cli(*command, "--assumptions", "a.toml").stdout
    assert 'Unknown name "bundle" in --assume;' in cli(*command, "--assume", "bundle=3").stderr


def test_plan_figures_pass_plotly_validation():
    plan = build_test_plan("moldova", 2.5, use_region_counts=True, **DETAILED_ASSUMPTIONS)
    for figure in (
        plan_figures.plot_testing_benefit(plan),
        plan_figures.plot_regional_prevalence(plan),
        plan_figures.plot_cost_benefit(ScenarioComparison(plan)),
    ):
        assert type(figure)(figure.to_dict()).data
