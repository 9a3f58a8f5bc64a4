"""Regions as settings: those of a model's training register, or those of an uploaded table of counts."""

import difflib
from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from tbmodel.artifacts.bundle import Bundle
from tbmodel.data.cohort.dataset import find_district_index
from tbmodel.data.parsing.values import normalise_district, parse_districts
from tbmodel.data.readers.region_counts import UNNAMED_REGION
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.model.regions import RegionEstimates
from tbmodel.policies.default_setting import describe_missing_setting
from tbmodel.policies.region_migrations import fit_regions_from_subgroups
from tbmodel.policies.setting import Setting, parse_setting

REGION_KEY_PREFIX = "region:"  # followed by the name of one of the bundle's regions
COUNTS_KEY_PREFIX = "counted:"  # followed by the index of a region in a table of counts


def get_bundle_regions(bundle: Bundle) -> RegionEstimates | None:
    """Return the bundle's regions, shifted to average its prevalence; None if its register named fewer than two."""
    regions = bundle.regions
    if regions is None and not bundle.supports_region_forecast:
        regions = fit_regions_from_subgroups(bundle)
    if regions is None:
        return None
    return regions.shift_to_prevalence(bundle.prevalence.value)


def compute_district_shifts(bundle: Bundle, names: Sequence[str]) -> np.ndarray:
    """Return the log-odds of each district in `names` relative to an unknown district; NaN if the model lacks it."""
    district_index = find_district_index(bundle.predictors)
    model = bundle.model
    if district_index not in model.used_predictor_indices:
        return np.full(len(names), np.nan)
    features = np.full((len(names) + 1, len(bundle.predictors)), np.nan)  # row 0 has an unknown district
    features[1:, district_index] = parse_districts(list(names), bundle.predictors[district_index]).values
    log_odds = model.predict_log_odds(features)
    is_unseen = np.isnan(model.encoder.mask_unseen_levels(features)[1:, district_index])
    return np.where(is_unseen, np.nan, log_odds[1:] - log_odds[0])


def compute_region_shifts(bundle: Bundle, regions: RegionEstimates, national_shift: float | None) -> np.ndarray:
    """Return the offset that each of `regions` adds to every log-odds, shape `(n_regions,)`.

    `national_shift` is the offset of the whole population if `regions` are the bundle's, and None otherwise.

    The hierarchical model's fitted district effect is used where there is one, so that a patient gets the same risk
    whether the district is an answer or the setting. Any other model or region is shifted to the region's prevalence.
    """
    prevalence_shifts = regions.log_odds - logit(bundle.model.prevalence)
    if national_shift is None or bundle.pipeline != "auto":
        return prevalence_shifts
    fitted_shifts = national_shift + compute_district_shifts(bundle, regions.names)
    return np.where(np.isnan(fitted_shifts), prevalence_shifts, fitted_shifts)


def get_low_coverage_regions(bundle: Bundle) -> set[str]:
    """Return the names of the districts whose patients the training register rarely tested."""
    return {group.level for group in bundle.low_coverage_groups if group.name == "district"}


def build_region_settings(bundle: Bundle, external_regions: RegionEstimates | None = None) -> dict[str, Setting]:
    """Return a Setting, by key, for each of `external_regions`, or by default for each of the bundle's regions.

    A district of the bundle with low test coverage is omitted, since it is outside the model's range.
    """
    is_source_region = external_regions is None
    regions = get_bundle_regions(bundle) if is_source_region else external_regions
    if regions is None:
        return {}
    if is_source_region:
        shifts = compute_region_shifts(bundle, regions, national_shift=0.0)
        source = _("Forecast from the model's own register.")
        excluded_names = {UNNAMED_REGION} | get_low_coverage_regions(bundle)
    else:
        shifts = compute_region_shifts(bundle, regions, national_shift=None)
        source = _("Forecast from your table of counts.")
        excluded_names = {UNNAMED_REGION}
    settings = {}
    for index, name in enumerate(regions.names):
        if name in excluded_names:
            continue
        key = REGION_KEY_PREFIX + name if is_source_region else f"{COUNTS_KEY_PREFIX}{index}"
        tested_fraction = float(regions.share_tested[index])
        settings[key] = Setting(
            key,
            name,
            regions.prevalence.get_estimate(index),
            source,
            log_odds_shift=float(shifts[index]),
            tested_fraction=None if np.isnan(tested_fraction) else tested_fraction,
            is_source_region=is_source_region,
        )
    return settings


def resolve_setting(text: str, bundle: Bundle) -> Setting:
    """Parse `text` as `region:NAME`, for a region of `bundle`, or else with `parse_setting`.

    Raise InputError if the setting is unknown, or is a population that `bundle` lacks.
    """
    if not text.strip().lower().startswith(REGION_KEY_PREFIX):
        parsed_setting = parse_setting(text)
        if parsed_setting.is_source_population and not bundle.has_population:
            raise InputError(describe_missing_setting(bundle))
        return parsed_setting
    requested_name = text.strip()[len(REGION_KEY_PREFIX) :]
    settings = {normalise_district(setting.name): setting for setting in build_region_settings(bundle).values()}
    if setting := settings.get(normalise_district(requested_name)):
        return setting
    message = _('The model has no region "%s" with enough patients and results. `tbmodel plan` lists its regions.')
    sentences = [message % requested_name]
    if suggestions := difflib.get_close_matches(requested_name, [setting.name for setting in settings.values()]):
        sentences.append(_("Did you mean %s?") % suggestions[0])
    raise InputError(" ".join(sentences))
