"""English labels that artifacts store, and their translation.

The stored formats hold these values only as English text, so this module is the one place that parses them back.
"""

import re

from tbmodel.language import N_, _

SIMULATED_WARNING = N_("simulated patients: not for care")
RECALIBRATED_SOURCE_TEMPLATE = N_("Recalibrated on: %(later)s First fitted on: %(first)s")
TEMPORAL_HOLDOUT_TEMPLATE = N_("%s onward left out")
QUARTILES_TEMPLATE = "%s (%s to %s)"  # median, lower quartile, upper quartile


def format_bundle_label(population: str, pipeline: str, version: str, is_simulated: bool) -> str:
    """Return a bundle's display name in the current language, with a warning if `is_simulated`."""
    template = _("%(population)s, %(pipeline)s, version %(version)s")
    label = template % {"population": _(population), "pipeline": pipeline, "version": version}
    return f"{label} ({_(SIMULATED_WARNING)})" if is_simulated else label


def translate_source(source: str) -> str:
    """Translate `Provenance.source`, which nests one `RECALIBRATED_SOURCE_TEMPLATE` per recalibration."""
    match = re.fullmatch(RECALIBRATED_SOURCE_TEMPLATE % {"later": "(.*?)", "first": "(.*)"}, source, re.DOTALL)
    if match is None:
        return _(source)
    return _(RECALIBRATED_SOURCE_TEMPLATE) % {"later": _(match[1]), "first": translate_source(match[2])}


def translate_holdout_scheme(scheme: str) -> str:
    """Translate `HoldoutValidation.scheme`: a fixed phrase, or `TEMPORAL_HOLDOUT_TEMPLATE` with a year."""
    match = re.fullmatch(TEMPORAL_HOLDOUT_TEMPLATE % r"(\d+)", scheme)
    return _(TEMPORAL_HOLDOUT_TEMPLATE) % match[1] if match else _(scheme)


def translate_feature_name(name: str) -> str:
    """Translate a `name` from `Encoder.get_feature_names`, whole if possible and otherwise component by component."""
    translation = _(name)
    if translation != name:
        return translation
    if ": " not in name and name.endswith(" prevalence"):
        return _("%s prevalence") % _(name.removesuffix(" prevalence"))
    return ": ".join(map(_, name.rsplit(": ", 1)))


def parse_quartiles(cell: str) -> tuple[str, ...] | None:
    """Return the median and the two quartiles in a `cell` of `Study.characteristics`, or None for any other cell."""
    match = re.fullmatch(re.escape(QUARTILES_TEMPLATE).replace("%s", r"(\S+)"), cell)
    return match.groups() if match else None
