"""Rebuilding the shipped country estimates and the international model from their outside data."""

from pathlib import Path
from typing import Any

from tbmodel.api.notices import NoticeCallback, emit_cohort_notices
from tbmodel.api.options import validate_options
from tbmodel.api.training import build_command_provenance, build_parallel_config
from tbmodel.artifacts.bundle import Bundle
from tbmodel.artifacts.bundle_file import validate_bundle_output_path
from tbmodel.artifacts.countries import COUNTRIES_FORMAT
from tbmodel.data.readers.register import read_cohort
from tbmodel.data.schema.column_map import ColumnMapSource, load_column_map
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.training.countries.estimation import fit_countries
from tbmodel.training.countries.surveillance import read_surveillance
from tbmodel.training.international.isolates import read_isolates
from tbmodel.training.international.trainer import INTERNATIONAL_PREDICTORS, train_international_bundle


def estimate_countries(surveillance: str, output_directory: Path) -> dict[str, Any]:
    """Fit each country's prevalence to WHO's `surveillance` file, save the estimates, and return a summary."""
    COUNTRIES_FORMAT.validate_output_directory(output_directory)
    estimates = fit_countries(read_surveillance(surveillance))
    COUNTRIES_FORMAT.save(estimates, output_directory)
    return {"countries": len(estimates.countries), "parameters": estimates.parameters, "backtests": estimates.backtests}


def train_international(
    isolates: str | Path,
    register: str | Path,
    out: Path,
    *,
    columns: ColumnMapSource = None,
    bootstraps: int = 200,
    seed: int = 0,
    jobs: int = -1,
    notify: NoticeCallback = None,
) -> Bundle:
    """Fit the international model to `isolates` and `register`, whose column map must give its country, and save it."""
    options = validate_options(bootstraps=bootstraps, seed=seed)
    column_map = load_column_map(columns)
    if not column_map.country:
        raise InputError(_('The column map must give the country of the register, such as country = "MDA".'))
    validate_bundle_output_path(out)
    collection = read_isolates(isolates)
    cohort = read_cohort(register, column_map, INTERNATIONAL_PREDICTORS)
    emit_cohort_notices(notify, cohort)
    arguments = ["international", Path(isolates).name]
    provenance = build_command_provenance(arguments, cohort, columns, column_map, options, seed)
    bundle = train_international_bundle(collection, cohort, bootstraps, provenance, build_parallel_config(jobs, notify))
    bundle.save(out)
    return bundle
