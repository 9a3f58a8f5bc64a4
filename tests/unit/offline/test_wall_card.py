"""Tests of the wall card's drug choices."""

import pytest

import tbmodel
from tbmodel.data.schema.columns import STANDARD_COLUMNS_BY_NAME
from tbmodel.guideline.loader import load_guideline
from tbmodel.offline.wall_card import compute_wall_card_choices
from tests.support.adjusted_models import build_adjusted_model


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trade_off", "new_patient_entries", "retreatment_entries"),
    [(3, {"FLQ"}, {"FLQ", "DLM", ""}), (8, {"FLQ", "DLM"}, {"DLM"})],
)
def test_wall_card_choices_equal_recommend_for_every_region_and_history(
    trade_off, new_patient_entries, retreatment_entries
):
    model = build_adjusted_model("demo")
    choices = compute_wall_card_choices(model, load_guideline(), trade_off)
    new_history, *retreatment_histories = STANDARD_COLUMNS_BY_NAME["treatment_history"].levels
    (district_column,) = (column for column in model.input_schema if column.kind == "district")

    def recommend_drug(district, history):
        return tbmodel.recommend(model.bundle, {"district": district, "treatment_history": history}, trade_off).choice

    expected = {}
    for district in district_column.levels:
        retreatment_choices = {recommend_drug(district, history) for history in retreatment_histories}
        retreatment_choice = retreatment_choices.pop() if len(retreatment_choices) == 1 else ""
        expected[district] = [recommend_drug(district, new_history), retreatment_choice]
    assert choices == expected

    # Each column varies between regions at one of the two λ, so a constant or blank column cannot pass.
    assert {new_choice for new_choice, _ in expected.values()} == new_patient_entries
    assert {retreatment_choice for _, retreatment_choice in expected.values()} == retreatment_entries


def test_wall_card_excludes_ruled_out_drugs_and_ages_outside_training_range():
    card = tbmodel.pocket("moldova", wall_card=True)
    assert "A resistance, allergy, interaction or contraindication" in card
    assert "An age outside 15 to 86 years." in card
