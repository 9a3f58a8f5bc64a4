"""The offline pocket page and the wall card."""

from pathlib import Path

from tbmodel.api.loading import BundleSource, MixSource, load_adjusted_model, load_local_mix, require_setting
from tbmodel.errors import InputError, format_parameter
from tbmodel.evaluation.performance import ThresholdRule
from tbmodel.guideline.loader import load_guideline
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.language import _, speaking
from tbmodel.model.drug_results import ResultMethod
from tbmodel.offline.pocket_page import render_pocket_page
from tbmodel.offline.wall_card import render_wall_card
from tbmodel.storage.files import check_output_file, check_output_is_not_input, write_result


def pocket(
    bundle: BundleSource,
    out: str | Path | None = None,
    trade_off: float | None = None,
    *,
    setting: str | None = None,
    method: ResultMethod | None = None,
    mix: MixSource = None,
    rule: ThresholdRule | None = None,
    regimen: str | None = None,
    clinical: str | Path | None = None,
    language: str | None = None,
    wall_card: bool = False,
) -> str:
    """Render a self-contained HTML page, under 100 KB, that gives recommendations offline.

    Parameters
    ----------
    bundle : Bundle, str or Path
        A bundle, its directory or `.tbmodel` file, or the name of a shipped model: "international", "moldova",
        "demo" or "demo-network".
    out : str or Path, optional
        HTML file to write. By default nothing is written.
    trade_off : float, optional
        λ ≥ 0: the number of unnecessary DLM courses accepted for one additional effective regimen. Defaults to the
        bundle's.
    setting : str, optional
        Target population: "own" (the model's), "own:31/240" (the same, with new resistant/tested counts),
        "region:NAME", "31/240" (counts from another population), or a country. Defaults to "own" or, if the model's
        data ended over three years ago, to its country. Without either, there is no risk.
    method : {"phenotype", "genotype"}, optional
        How the other drugs' results were obtained. By default either may be the case.
    mix : dict, DataFrame, str or Path, optional
        The percentages of local RR-TB patients who are resistant, such as `{"emb": 90, "pza": 54}`, or a register in
        which to count them.
    rule : {"calibrated", "optimism-corrected"}, optional
        Threshold rule: p* = 1/(1+λ), or the paper's optimum of the corrected curve. Defaults to the bundle's.
    regimen : str, optional
        Key of the planned regimen in the clinical file, for patients who have none. By default, the first open one.
    clinical : str or Path, optional
        TOML file of a programme's regimens, rules and cautions. Defaults to the shipped file.
    language : str, optional
        Language code: "en", "es", "fr", "ro", "ru" or an added one. Defaults to the active language.
    wall_card : bool, default False
        Whether to render the printable card of the drug choice by region and treatment history instead.

    Returns
    -------
    str
        The HTML document.

    Raises
    ------
    TbModelError
        If the bundle cannot be loaded, or an input or parameter is invalid.

    Examples
    --------
    >>> len(tbmodel.pocket("moldova", "moldova.html", 2.5, language="ro").encode()) < 100_000
    True
    """
    with speaking(language):
        if out is not None:
            check_output_is_not_input(Path(out), [bundle, clinical])
            check_output_file(Path(out), "pocket")
        model, trade_off = load_adjusted_model(bundle, trade_off, setting, rule, mix=load_local_mix(method, mix))
        require_setting(model)
        guideline = load_guideline(clinical)
        if wall_card:
            _validate_wall_card_regimen(guideline, regimen)
            html = render_wall_card(model, guideline, trade_off)
        else:
            html = render_pocket_page(model, guideline, guideline.resolve_regimen_key(regimen), trade_off)
    if out is not None:
        write_result(Path(out), html.encode(), "pocket")
    return html


def _validate_wall_card_regimen(guideline: ClinicalGuideline, regimen: str | None) -> None:
    if regimen and guideline.resolve_regimen_key(regimen) != guideline.drug_choice_regimen:
        message = _(
            '%(parameter)s must be "%(expected)s" for a wall card, because the risk affects no drug in other '
            'regimens; got "%(value)s".'
        )
        fields = {"parameter": format_parameter("regimen"), "expected": guideline.drug_choice_regimen, "value": regimen}
        raise InputError(message % fields)
