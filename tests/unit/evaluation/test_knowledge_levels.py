"""Mixing the performances of the knowledge levels, against scoring a mixed population directly."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import tbmodel
from tbmodel.errors import InputError
from tbmodel.evaluation.knowledge_levels import KNOWLEDGE_LEVELS, KnowledgeShares, mix_performances
from tbmodel.stats.net_benefit import interpolate_rates
from tests.support.drug_results import simulate_result_register
from tests.support.registers import MINIMAL_TRAINING_OPTIONS


def test_mixed_performance_matches_a_population_with_those_shares():
    register = simulate_result_register(1200, 0)
    bundle = tbmodel.train(register, **MINIMAL_TRAINING_OPTIONS)
    levels = [bundle.drug_results.levels[level] for level in KNOWLEDGE_LEVELS]
    mixed = mix_performances(levels, KnowledgeShares(lpa=0.25, culture=0.25)).optimism_corrected

    with_lpa = register.assign(emb="", pza="", stm="")
    without_results = with_lpa.assign(inh="", katg="", inha="")
    patients = pd.concat([register, with_lpa, without_results, without_results], ignore_index=True)
    risk = tbmodel.predict(bundle, patients.drop(columns=["id", "flq"])).risk
    outcome = patients.flq == "R"
    assert mixed.in_sample_scores[0, 0] == pytest.approx(roc_auc_score(outcome, risk), abs=0.003)
    sensitivity = interpolate_rates(mixed.in_sample[0], np.array([0.4])).sensitivity
    assert sensitivity == pytest.approx((risk[outcome] >= 0.4).mean(), abs=0.001)


def test_one_level_alone_keeps_its_performance():
    levels = tbmodel.load("international").drug_results.levels
    mixed = mix_performances([levels[level] for level in KNOWLEDGE_LEVELS], KnowledgeShares(lpa=1, culture=0))
    assert mixed.out_of_sample.scores["auc"] == pytest.approx(levels["lpa"].out_of_sample.scores["auc"], abs=1e-3)


def test_shares_must_not_exceed_100_percent():
    assert KnowledgeShares.from_percentages(None, None) is None
    assert KnowledgeShares.from_percentages(None, 40) == (0, 0.4)
    with pytest.raises(InputError, match="add up to 110%"):
        KnowledgeShares.from_percentages(70, 40)
