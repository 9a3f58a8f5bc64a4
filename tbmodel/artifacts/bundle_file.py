"""Loading, validating and naming bundles on disk. A single `.tbmodel` file is untrusted input."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from tbmodel.artifacts.bundle import BUNDLE_FORMAT, BUNDLE_SUFFIX, Bundle
from tbmodel.artifacts.result_evidence import ResultEvidence
from tbmodel.data.schema.columns import (
    PREDICTORS,
    REDEFINABLE_COLUMNS,
    STANDARD_COLUMNS_BY_NAME,
)
from tbmodel.errors import BundleError, InputError
from tbmodel.evaluation.curves import PerformanceCurves
from tbmodel.evaluation.knowledge_levels import KNOWLEDGE_LEVELS, KnowledgeShares, mix_performances
from tbmodel.language import _
from tbmodel.model.risk_model import RiskModel
from tbmodel.paths import SHIPPED_MODELS_DIRECTORY
from tbmodel.stats.net_benefit import MAX_TRADE_OFF
from tbmodel.storage.artifact_format import CORRUPTION_ERRORS, MAX_FILE_BYTES
from tbmodel.storage.files import check_output_file, lock_directory, write_atomically
from tbmodel.tables.limits import MAX_COLUMNS

INTERNATIONAL_MODEL_NAME = "international"
MAX_BOOTSTRAP_MODELS = 5_000
MAX_SAVED_BUNDLES = 200
# A predictor named after a result or safeguard column would change how that column is parsed.
_RESERVED_COLUMN_NAMES = STANDARD_COLUMNS_BY_NAME.keys() - {
    column.name for column in (*PREDICTORS, *REDEFINABLE_COLUMNS)
}


def _is_within_limits(bundle: Bundle) -> bool:
    return (
        2 <= len(bundle.bootstrap_models) <= MAX_BOOTSTRAP_MODELS
        and len(bundle.predictors) <= MAX_COLUMNS
        and 0 <= bundle.default_trade_off <= MAX_TRADE_OFF
        and all(0 < prevalence < 1 for prevalence in (*bundle.prevalence, bundle.model.prevalence))
        and _RESERVED_COLUMN_NAMES.isdisjoint(column.name for column in bundle.predictors)
    )


def _is_result_evidence_usable(evidence: ResultEvidence, model: RiskModel) -> bool:
    for levels in filter(None, (evidence.levels, evidence.levels_without_district)):
        mix_performances([levels[level] for level in KNOWLEDGE_LEVELS], KnowledgeShares(0.0, 0.0))
    if evidence.prior is None or model.results is None:
        return evidence.prior is None and model.results is None
    distributions = [evidence.prior.get_distribution(country) for country in ("", *evidence.prior.countries)]
    return all(np.isfinite(distribution.draw_parameters()).all() for distribution in distributions)


def _is_usable(bundle: Bundle) -> bool:
    """Run the computations that the pages need, since a checksum does not authenticate a file.

    A malformed bundle either gives False or raises one of `CORRUPTION_ERRORS` or AssertionError.
    """
    if not _is_within_limits(bundle):
        return False
    for performance in bundle.list_performances():
        replicate_count = max(performance.out_of_sample.replicate_count, performance.optimism_corrected.replicate_count)
        if replicate_count > MAX_BOOTSTRAP_MODELS:
            return False
        PerformanceCurves(performance).to_dict()
    bundle.summary()
    if bundle.drug_results and not _is_result_evidence_usable(bundle.drug_results, bundle.model):
        return False
    max_codes = [len(column.levels) - 1 if column.levels else 1 for column in bundle.predictors]
    boundary_rows = np.array([[np.nan, 0, max_code] for max_code in max_codes]).T
    models = (bundle.model, *bundle.bootstrap_models)
    return all(np.isfinite(model.predict_risk(boundary_rows)).all() for model in models)


def parse_bundle_file(name: str, content: bytes) -> Bundle:
    """Parse the `content` of the `.tbmodel` file `name`. Raises BundleError if it is too large or corrupted."""
    description = _('The model file "%s"') % name
    if len(content) > MAX_FILE_BYTES:
        message = _("%(what)s is larger than %(limit)d MB.")
        raise BundleError(message % {"what": description, "limit": MAX_FILE_BYTES / 1e6})
    bundle = BUNDLE_FORMAT.load_zip(content, Bundle, description)
    try:
        with np.errstate(all="ignore"):
            is_usable = _is_usable(bundle)
    except (*CORRUPTION_ERRORS, AssertionError):
        is_usable = False
    if not is_usable:
        raise BundleError(_("%s is damaged: it holds no model that works. Get a fresh copy.") % description)
    return bundle


def load_bundle(path: str | Path) -> Bundle:
    """Load a bundle directory or `.tbmodel` file. Raises BundleError if it is missing or corrupted."""
    path = Path(path)
    if not path.is_file():
        return BUNDLE_FORMAT.load(path, Bundle)
    with path.open("rb") as stream:
        return parse_bundle_file(path.name, stream.read(MAX_FILE_BYTES + 1))


@cache
def load_international_bundle() -> Bundle:
    """Load and cache the shipped international model."""
    return load_bundle(SHIPPED_MODELS_DIRECTORY / INTERNATIONAL_MODEL_NAME)


def validate_bundle_output_path(path: Path) -> None:
    """Raise InputError if `Bundle.save` would reject `path`, so that a long run fails before it starts."""
    if path.suffix == BUNDLE_SUFFIX:
        check_output_file(path, BUNDLE_FORMAT.kind)
    else:
        BUNDLE_FORMAT.validate_output_directory(path)


def build_bundle_file_name(bundle: Bundle) -> str:
    """Return `<population slug>-<version>.tbmodel`, with the slug truncated to 40 characters."""
    tokens = re.findall(r"[^\W_]+", bundle.provenance.population.lower())
    slug = "-".join(tokens)[:40].strip("-")
    version = re.sub(r"\W", "", bundle.version)
    return "-".join(filter(None, [slug, version])) + BUNDLE_SUFFIX


def save_with_unique_name(bundle: Bundle, directory: Path) -> Path:
    """Save `bundle` in `directory` without overwriting, and return its path, or that of an identical existing file.

    Raises InputError if `directory` is not writable or already has `MAX_SAVED_BUNDLES`.
    """
    content = bundle.to_bytes()
    stem = Path(build_bundle_file_name(bundle)).stem
    try:
        with lock_directory(directory):
            saved_count = len(list(directory.glob(f"*{BUNDLE_SUFFIX}")))
            for attempt in range(1, MAX_SAVED_BUNDLES + 1):
                unique_stem = stem if attempt == 1 else f"{stem}-{attempt}"
                path = directory / (unique_stem + BUNDLE_SUFFIX)
                if path.is_file() and path.read_bytes() == content:
                    return path
                if not path.exists() and saved_count < MAX_SAVED_BUNDLES:
                    write_atomically(path, content)
                    return path
    except OSError:
        raise InputError(_("The folder of saved models cannot be written to. Download the model instead.")) from None
    raise InputError(_("The folder of saved models is full, with %d. Download the model instead.") % MAX_SAVED_BUNDLES)
