"""The wall card: a one-page table of the drug choice by region and treatment history, with all else unknown."""

import datetime
import math
from bisect import bisect_left

import numpy as np

from tbmodel.data.schema.columns import RESISTANT, RESULT_LEVELS, STANDARD_COLUMNS_BY_NAME
from tbmodel.errors import InputError
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.language import _
from tbmodel.offline.pocket_page import compute_expiry_date
from tbmodel.offline.questions import build_patients
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.comparison import compare_policies
from tbmodel.recommendation.recommend import score_patients
from tbmodel.reporting.common.html import render_template

MAX_REGIONS = 160
_MAX_REGIONS_BY_LAYOUT = (18, 50, 100, MAX_REGIONS)  # for one, two, three and four page columns


def compute_wall_card_choices(
    model: AdjustedModel, guideline: ClinicalGuideline, trade_off: float
) -> dict[str, list[str]]:
    """Return `[choice for a new patient, choice for a previously treated patient]` by region name.

    A choice is FLQ, DLM, or "" if there is none or if it differs between the retreatment categories.
    """
    district_column = next((column for column in model.input_schema if column.kind == "district"), None)
    if district_column:
        region_names = list(district_column.levels)
    else:
        region_names = [model.setting.name or _(model.bundle.provenance.population)]
    grid_shape = (len(region_names), len(STANDARD_COLUMNS_BY_NAME["treatment_history"].levels))
    region_codes, history_codes = np.indices(grid_shape, float).reshape(2, -1)
    values = {
        "xpert_rif": np.full(len(region_codes), float(RESULT_LEVELS.index(RESISTANT))),
        "treatment_history": history_codes,
    }
    if district_column:
        values["district"] = region_codes
    patients = build_patients(values, model.bundle.predictors)
    scored_patients = score_patients(model, guideline, patients, guideline.drug_choice_regimen)
    plans = scored_patients.recommend_treatment(trade_off).plans
    choice_grid = np.array(plans.to_categorical(lambda plan: plan.choice)).reshape(grid_shape).tolist()
    choices = {}
    for name, (new_choice, *retreatment_choices) in zip(region_names, choice_grid, strict=True):
        is_unanimous = len(set(retreatment_choices)) == 1
        choices[name] = [new_choice, retreatment_choices[0] if is_unanimous else ""]
    return choices


def render_wall_card(model: AdjustedModel, guideline: ClinicalGuideline, trade_off: float) -> str:
    """Return the wall card's HTML at λ = `trade_off`. Raise InputError for more than MAX_REGIONS regions."""
    choices = compute_wall_card_choices(model, guideline, trade_off)
    if len(choices) > MAX_REGIONS:
        message = _("A wall card holds at most %d regions. Make one for each region, with that as the setting.")
        raise InputError(message % MAX_REGIONS)
    column_count = 1 + bisect_left(_MAX_REGIONS_BY_LAYOUT, len(choices))
    today = datetime.date.today()
    return render_template(
        "wall_card.html",
        model=model,
        guideline=guideline,
        trade_off=trade_off,
        comparison=compare_policies(model, trade_off),
        choices=list(choices.items()),
        column_count=column_count,
        rows_per_column=math.ceil(len(choices) / column_count),
        creation_date=today,
        expiry_date=compute_expiry_date(model, today),
    )
