"""Annual programme planning."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tbmodel.api.loading import BundleSource, load_adjusted_model, require_setting
from tbmodel.api.notices import NoticeCallback, emit_notices
from tbmodel.api.output import write_table
from tbmodel.data.readers.region_counts import read_region_counts
from tbmodel.errors import InputError, format_parameter
from tbmodel.language import ENGLISH, _, speaking
from tbmodel.model.region_fitting import fit_regions_from_counts
from tbmodel.planning.area import PlanningArea
from tbmodel.planning.assumptions import MAX_FILE_BYTES, build_assumptions, parse_assumptions, serialize_assumptions
from tbmodel.planning.programme_plan import ProgrammePlan, build_programme_plan
from tbmodel.policies.default_setting import get_source_setting
from tbmodel.policies.setting import SOURCE_POPULATION_KEY
from tbmodel.reporting.plan.plan_messages import build_plan_warnings, describe_plan_basis
from tbmodel.reporting.plan.plan_tables import build_plan_summary, build_regions_frame
from tbmodel.storage.files import read_input_file, write_result
from tbmodel.tables.reader import TableSource

AssumptionsSource = str | Path | Mapping[str, Any] | None


def _load_assumption_values(source: AssumptionsSource) -> tuple[dict[str, Any], float | None]:
    """Return the assumptions in `source` by name, and its λ if it is a file that stores one."""
    if not isinstance(source, str | Path):
        return dict(source or {}), None
    path = Path(source)
    assumptions, trade_off = parse_assumptions(read_input_file(path, MAX_FILE_BYTES + 1), path.name)
    return vars(assumptions).copy(), trade_off


def build_plan(
    bundle: BundleSource,
    trade_off: float | None = None,
    *,
    setting: str | None = None,
    regions: TableSource | None = None,
    assumptions: AssumptionsSource = None,
    **overrides: Any,
) -> ProgrammePlan:
    """Build the ProgrammePlan that `plan` summarises and `write_plan` exports. See `plan` for the parameters."""
    values, saved_trade_off = _load_assumption_values(assumptions)
    provided_overrides = {name: value for name, value in overrides.items() if value is not None}
    if "tests" in provided_overrides or "budget" in provided_overrides:
        values |= {"tests": None, "budget": None}  # they are mutually exclusive, so either one replaces both
    merged_assumptions = build_assumptions(values | provided_overrides)
    trade_off = saved_trade_off if trade_off is None else trade_off
    model, trade_off = load_adjusted_model(bundle, trade_off, setting, None, shares=merged_assumptions.knowledge_shares)

    counted_regions = None
    if regions is None:
        require_setting(model)
    elif setting is None or model.setting.key == SOURCE_POPULATION_KEY:
        model = replace(model, setting=get_source_setting(model.bundle))  # each region is a setting
        counted_regions = fit_regions_from_counts(read_region_counts(regions))
    else:
        message = _('%(setting)s must be "own" when %(regions)s is given; got "%(value)s".')
        fields = {"setting": format_parameter("setting"), "regions": format_parameter("regions"), "value": setting}
        raise InputError(message % fields)
    area = PlanningArea(model, counted_regions, merged_assumptions.untested)
    return build_programme_plan(area, trade_off, merged_assumptions)


def write_plan(programme_plan: ProgrammePlan, path: Path) -> None:
    """Write the brief (.html), the assumptions (.toml), the workbook (.xlsx) or else the table of regions to `path`."""
    from tbmodel.reporting.plan import plan_documents  # `plan` does not need it

    suffix = path.suffix.lower()
    if suffix == ".html":
        write_result(path, plan_documents.render_plan_brief(programme_plan).encode(), "plan")
    elif suffix == ".toml":
        document = serialize_assumptions(programme_plan.assumptions, programme_plan.trade_off)
        write_result(path, document.encode(), "plan")
    else:
        with speaking(ENGLISH):
            metadata = {"lambda": programme_plan.trade_off, "model": programme_plan.area.model.bundle.label}
        table = build_regions_frame(programme_plan).assign(**metadata)
        write_table(table, path, "plan", lambda _table: plan_documents.build_plan_workbook(programme_plan))


def plan(
    bundle: BundleSource,
    trade_off: float | None = None,
    *,
    tests: int | None = None,
    caseload: int | None = None,
    setting: str | None = None,
    regions: TableSource | None = None,
    assumptions: AssumptionsSource = None,
    notify: NoticeCallback = None,
    **overrides: Any,
) -> dict[str, Any]:
    """Plan a year: each region's policy, the allocation of rapid tests, and the quantities to order.

    Parameters
    ----------
    bundle : Bundle, str or Path
        A bundle, its directory or `.tbmodel` file, or the name of a shipped model: "international", "moldova",
        "demo" or "demo-network".
    trade_off : float, optional
        λ ≥ 0: the number of unnecessary DLM courses accepted for one additional effective regimen. Defaults to the
        bundle's.
    tests : int, optional
        Rapid FLQ tests available per year.
    caseload : int, optional
        RR-TB patients per year. Defaults to the recent mean in the register or in `regions`, or else 100.
    setting : str, optional
        Target population: "own" (the model's), "own:31/240" (the same, with new resistant/tested counts),
        "region:NAME", "31/240" (counts from another population), or a country. Defaults to "own" or, if the model's
        data ended over three years ago, to its country. Without either, there is no risk.
    regions : DataFrame, str or Path, optional
        Counts in the columns region, year, notified, tested and resistant. Defaults to the model's regions.
    assumptions : str, Path or dict, optional
        A saved assumptions file, or a dict with the same keys.
    notify : callable, optional
        Called with each notice as a string, for example `print`. By default notices are discarded.
    **overrides : float or str
        Further assumptions by name, such as `budget`, `supply`, `longer` or `aim`: see docs/plan.md.

    Returns
    -------
    dict
        The plan that `tbmodel plan --json` prints.

    Raises
    ------
    TbModelError
        If the bundle cannot be loaded, or an input or parameter is invalid.

    Examples
    --------
    >>> summary = tbmodel.plan("demo", 3, caseload=500, tests=120, longer=54)
    >>> sum(region["tests_given"] for region in summary["regions"])
    120
    """
    programme_plan = build_plan(
        bundle,
        trade_off,
        setting=setting,
        regions=regions,
        assumptions=assumptions,
        tests=tests,
        caseload=caseload,
        **overrides,
    )
    emit_notices(notify, *build_plan_warnings(programme_plan), *describe_plan_basis(programme_plan))
    return build_plan_summary(programme_plan)
