"""Loading and description of stored models."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tbmodel.api.options import validate_rule
from tbmodel.artifacts.bundle import Bundle
from tbmodel.artifacts.bundle_file import load_bundle
from tbmodel.data.readers.result_shares import convert_percentages, read_result_shares
from tbmodel.data.schema.column_map import ColumnMapSource, load_column_map
from tbmodel.errors import InputError, UnknownNameError
from tbmodel.evaluation.performance import ThresholdRule
from tbmodel.model.drug_results import RESULT_METHODS, LocalMix, ResultMethod
from tbmodel.paths import resolve_model_path
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.default_setting import describe_missing_setting, get_default_setting
from tbmodel.policies.region_settings import resolve_setting
from tbmodel.recommendation.recommend import validate_trade_off
from tbmodel.tables.reader import TableSource

BundleSource = str | Path | Bundle
MixSource = Mapping[str, float] | TableSource | None


def load(bundle: BundleSource) -> Bundle:
    """Load a stored model.

    Parameters
    ----------
    bundle : Bundle, str or Path
        A bundle, its directory or `.tbmodel` file, or the name of a shipped model: "international", "moldova",
        "demo" or "demo-network".

    Returns
    -------
    Bundle
        The model with its performance and provenance. A Bundle argument is returned unchanged.

    Raises
    ------
    BundleError
        If the bundle is missing, corrupted or in an unsupported format.

    Examples
    --------
    >>> [column.name for column in tbmodel.load("moldova").input_schema]
    ['age', 'previously_treated']
    """
    if isinstance(bundle, Bundle):
        return bundle
    return load_bundle(resolve_model_path(bundle))


def load_adjusted_model(
    bundle: BundleSource, trade_off: float | None, setting: str | None, rule: ThresholdRule | None, **options: Any
) -> tuple[AdjustedModel, float]:
    """Return `bundle` adjusted to `setting`, and the validated λ. None selects the bundle's default for an argument.

    The model may then have no setting: see `require_setting`. `options` are further fields of AdjustedModel.
    """
    loaded_bundle = load(bundle)
    resolved_setting = (
        get_default_setting(loaded_bundle) if setting is None else resolve_setting(setting, loaded_bundle)
    )
    model = AdjustedModel(loaded_bundle, resolved_setting, validate_rule(rule or loaded_bundle.rule), **options)
    if trade_off is None:
        trade_off = loaded_bundle.default_trade_off
    return model, validate_trade_off(trade_off)


def require_setting(model: AdjustedModel) -> None:
    """Raise InputError if `model` has no setting."""
    if not model.has_setting:
        raise InputError(describe_missing_setting(model.bundle))


def load_local_mix(method: ResultMethod | None, mix: MixSource, columns: ColumnMapSource = None) -> LocalMix:
    """Validate `method`, and take the shares from `mix`: percentages, or a register that is read with `columns`."""
    if method is not None and method not in RESULT_METHODS:
        raise UnknownNameError("method", method, RESULT_METHODS)
    if mix is None or isinstance(mix, Mapping):
        return LocalMix(method, convert_percentages(mix or {}))
    return LocalMix(method, read_result_shares(mix, load_column_map(columns)))


def show(bundle: BundleSource) -> dict[str, Any]:
    """Summarise a model's provenance and performance.

    Parameters
    ----------
    bundle : Bundle, str or Path
        A bundle, its directory or `.tbmodel` file, or the name of a shipped model: "international", "moldova",
        "demo" or "demo-network".

    Returns
    -------
    dict
        The summary that `tbmodel show --json` prints.

    Raises
    ------
    BundleError
        If the bundle is missing, corrupted or in an unsupported format.

    Examples
    --------
    >>> tbmodel.show("moldova")["patients"]
    674
    """
    return load(bundle).summary()
