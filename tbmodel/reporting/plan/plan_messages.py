"""Translated text for a programme plan, shared by the page, the brief and `tbmodel plan`."""

import datetime
import math

import numpy as np

from tbmodel.data.parsing.parsed_table import join_truncated
from tbmodel.language import N_, _, ngettext
from tbmodel.model.regions import CountBasedRegionEstimates
from tbmodel.planning.assumptions import DIAGNOSTIC_PRESETS, Assumptions
from tbmodel.planning.procurement import SERVICE_LEVEL, compute_national_order
from tbmodel.planning.programme_plan import ProgrammePlan
from tbmodel.planning.uncertainty import PolicyUncertainty
from tbmodel.policies.baselines import Policy
from tbmodel.policies.region_settings import get_low_coverage_regions
from tbmodel.reporting.common import coverage
from tbmodel.reporting.common.formatting import format_estimate, format_number, format_percent, join_sentences
from tbmodel.reporting.common.model_messages import describe_setting_prevalence
from tbmodel.reporting.common.result_messages import describe_knowledge_shares
from tbmodel.reporting.policy.policy_messages import POLICY_LABELS, UNDECIDED_LABEL
from tbmodel.stats.net_benefit import compute_calibrated_threshold

# The testing rule is stated in whole percentages, which cannot separate nearly equal risks, so it may select more
# patients than there are tests. Above this ratio of patients to tests, the message says so.
EXCESS_DEMAND_RATIO = 1.2
AIM_LABELS = {"regimen": N_("Settle the drug"), "find": N_("Find resistance soonest")}
EXAMPLE_PRICES_NOTE = N_(
    "Example prices: Moldova in about 2022, in US$ (James et al., doi:10.1371/journal.pmed.1004401). The test's $51 is "
    "for a culture-based test. They are not yours."
)
ORDER_NOTE = N_(
    "Drugs are counted for longer regimens alone. A course is a patient who starts the drug, however soon a result "
    "stops it. A region's own stock needs a wider margin than a central one, so the regions' orders add up to more "
    "than the nation's."
)
COST_NOTE = N_(
    "Costs are of the FLQ, DLM and rapid tests alone. Regimens are counted as they stand after the rapid test; months "
    "and costs also follow any culture result."
)
REGIONS_NOTE = N_(
    "Each region borrows from the others as far as it has few results of its own. Its policy is what the Policy page "
    "gives with that region as the setting and ample DLM."
)
LOSS_NOTE = N_(
    "This is the value of perfect information: the net benefit that knowing each region's prevalence, and the model's "
    "accuracy, would add by a better choice among the three policies."
)


def get_region_label(name: str) -> str:
    """Return `name`, or a translated placeholder for the unnamed region."""
    return name or _("Other or not recorded")


def get_best_policy_label(policy: str) -> str:
    """Return the translated label of `policy`, where "" means undecided."""
    return _(POLICY_LABELS[Policy(policy)] if policy else UNDECIDED_LABEL)


def describe_plan_context(plan: ProgrammePlan) -> str:
    """State the caseload, year and λ of `plan`."""
    arguments = {"patients": format_number(plan.caseload, 0), "value": plan.trade_off, "year": plan.area.regions.year}
    if plan.area.regions.year:
        return _("For %(patients)s patients in %(year)s, at λ = %(value)g") % arguments
    return _("For %(patients)s patients a year, at λ = %(value)g") % arguments


def describe_plan_policy(plan: ProgrammePlan) -> str:
    """State the policy for patients without a test result, with counts of regions if it differs between them."""
    flq_region_count = int(np.count_nonzero(plan.best_policies == Policy.FLQ_FOR_ALL))
    dlm_region_count = int(np.count_nonzero(plan.best_policies == Policy.DLM_FOR_ALL))
    region_counts = {
        "flq": flq_region_count,
        "dlm": dlm_region_count,
        "model": len(plan.best_policies) - flq_region_count - dlm_region_count,
    }
    threshold_argument = {"threshold": format_percent(float(compute_calibrated_threshold(plan.effective_trade_off)))}  # type: ignore[arg-type]
    if not plan.assumptions.longer or plan.assumptions.suspected == 100:
        return _(
            "The risk decides no patient's drug, since none is on a longer regimen without a ground for suspicion."
        )
    if flq_region_count == len(plan.best_policies):
        return _("Without a test result, keep the FLQ for all.")
    if dlm_region_count == len(plan.best_policies):
        return _("Without a test result, give DLM to all.")
    if flq_region_count or dlm_region_count:
        policy_messages = {
            "flq": _("FLQ for all in %(flq)d."),
            "dlm": _("DLM for all in %(dlm)d."),
            "model": _("DLM from a risk of %(threshold)s in %(model)d."),
        }
        introduction = _("Without a test result, each of the %d regions has its own policy.") % len(plan.best_policies)
        details = [
            message % (region_counts | threshold_argument)
            for name, message in policy_messages.items()
            if region_counts[name]
        ]
        return join_sentences([introduction, *details])
    if (plan.best_policies == Policy.MODEL).all():
        return _("Without a test result, use the model: DLM from a risk of %(threshold)s.") % threshold_argument
    message = _(
        "Without a test result, give DLM from a risk of %(threshold)s, though that is not shown to beat one drug for "
        "all."
    )
    return message % threshold_argument


def _describe_testing_rule(plan: ProgrammePlan) -> str:
    """State the range of risks for which `plan` orders a rapid test."""
    min_risk = plan.testing_rule.min_risk
    max_risk = plan.testing_rule.max_risk
    thresholds = set(plan.strategy.thresholds)
    if min_risk is None and len(thresholds) == 1 and 0 < min(thresholds) < 1:
        min_risk = min(thresholds)
    arguments = {"lowest": format_percent(min_risk or 0), "highest": format_percent(max_risk or 0)}
    if plan.test_count <= plan.strategy.suspected_count:
        return _("Test only patients with a ground for suspicion.")
    if plan.is_every_candidate_tested:
        return _("Test every patient.") if plan.assumptions.aim == "find" else _("Test everyone on a longer regimen.")
    if plan.testing_rule.is_drug_independent or thresholds == {1}:
        return _("Test patients whose risk is %(lowest)s or more.") % arguments
    if max_risk is None:
        return _("Test patients who would keep the FLQ, if their risk is %(lowest)s or more.") % arguments
    if min_risk is None:
        return _("Test patients who would get DLM, if their risk is %(highest)s or less.") % arguments
    if len(thresholds) == 1:
        return _("Test patients whose risk is from %(lowest)s to %(highest)s.") % arguments
    return _("Test patients on the FLQ from a risk of %(lowest)s up, and those on DLM up to %(highest)s.") % arguments


def _allocates_by_risk(plan: ProgrammePlan) -> bool:
    """Return whether tests remain after the suspected cases, but too few to test every candidate."""
    return plan.test_count > plan.strategy.suspected_count and not plan.is_every_candidate_tested


def describe_test_allocation(plan: ProgrammePlan) -> str:
    """State which patients receive the rapid tests, or why none are used."""
    if not plan.assumptions.available_test_count:
        return _("No rapid tests are given, so none are shared out.")
    if not plan.test_count and not plan.strategy.candidate_count:
        return _("With no one on a longer regimen, aim the tests at finding resistance soonest.")
    if not plan.test_count:
        return _("At this λ, following this test would do no better than the choice without it.")
    sentences = []
    if 0 < plan.strategy.suspected_count < plan.test_count:
        sentences.append(_("Test every patient with a ground for suspicion first."))
    sentences.append(_describe_testing_rule(plan))
    if plan.test_count > plan.strategy.suspected_count:
        required_test_count = plan.count_required_tests(plan.testing_rule)
        if required_test_count > EXCESS_DEMAND_RATIO * plan.test_count:
            message = _("That is about %s patients, so test them until the tests run out.")
            sentences.append(message % format_number(required_test_count, 0))
    if _allocates_by_risk(plan) and plan.gain_over_random.value <= 0:
        sentences.append(_("With this model, testing at random does as well."))
    return join_sentences(sentences)


def describe_order(plan: ProgrammePlan) -> str:
    """State the national order of DLM and FLQ courses, and the service level that it achieves."""
    order = compute_national_order(plan)
    dlm_order = order["dlm_courses"]
    flq_order = order["flq_courses"]
    arguments = {
        "dlm": format_number(dlm_order.order_quantity[0], 0),
        "flq": format_number(flq_order.order_quantity[0], 0),
        "years": int(10 * dlm_order.service_level[0]),
    }
    if plan.strategy.dlm_fill_rate < 1:
        return (
            _("Order %(flq)s FLQ courses, and the whole supply of %(dlm)s DLM courses, which is too few.") % arguments
        )
    if dlm_order.service_level[0] >= SERVICE_LEVEL:
        return _("Order %(dlm)s DLM courses and %(flq)s FLQ courses: each suffices in 9 years of 10.") % arguments
    message = _(
        "Order %(flq)s FLQ courses, and the whole supply of %(dlm)s DLM courses, which suffices in %(years)d years of "
        "10."
    )
    return message % arguments


def summarize_plan(plan: ProgrammePlan) -> list[str]:
    """Return the three main statements of `plan`: its policy, test allocation and order."""
    return [describe_plan_policy(plan), describe_test_allocation(plan), describe_order(plan)]


def describe_testing_gain(plan: ProgrammePlan) -> str:
    """Compare the gain from the plan's test allocation with random allocation; "" if no tests are used."""
    if not plan.test_count:
        return ""
    gain = plan.allocation_gain
    assumptions = plan.assumptions
    arguments = {
        "tests": format_number(plan.test_count, 0),
        "gain": format_estimate(gain, 0) if gain.high - gain.low > 1e-6 else format_number(gain.value, 0),
        "random": format_number(plan.random_allocation_gain.value, 0),
    }
    if plan.assumptions.aim == "find":
        message = _(
            "Tests used: %(tests)s. Resistant patients found: %(gain)s, against %(random)s by testing at random."
        )
    else:
        message = _("Tests used: %(tests)s. Net benefit added: %(gain)s, against %(random)s by testing at random.")
    sentences = [message % arguments]
    if _allocates_by_risk(plan) and plan.gain_over_random.low <= 0:
        sentences.append(_("That difference could be chance."))
    if assumptions.aim == "regimen" and assumptions.suspected and assumptions.longer < 100:
        sentences.append(
            _("Tests of patients with a ground for suspicion on a shorter regimen add nothing to this count.")
        )
    if plan.gain_over_no_tests is not None:
        net_gain_message = _(
            "Results use up DLM that the untested would have had, so the gain over a year without tests is %s."
        )
        sentences.append(net_gain_message % format_number(plan.gain_over_no_tests, 0))
    return join_sentences(sentences)


def _build_count_table_warnings(regions: CountBasedRegionEstimates) -> list[str]:
    """Return warnings on rows and years omitted from an uploaded table of counts, and on its age."""
    warnings = []
    if regions.total_row_names:
        warnings.append(_("Left out, as about the sum of the other rows: %s.") % ", ".join(regions.total_row_names))
    if regions.inactive_names:
        warnings.append(
            _("Left out, with no patient in the latest years: %s.")
            % join_truncated([*map(get_region_label, regions.inactive_names)], 5)
        )
    if regions.incomplete_year:
        warnings.append(
            _("%d looks unfinished, so the caseload is that of the years before.") % regions.incomplete_year
        )
    if regions.year and regions.year < datetime.date.today().year:
        warnings.append(
            _("The table ends in %d, and resistance moves: add later years if you can.") % (regions.year - 1)
        )
    return warnings


def build_plan_warnings(plan: ProgrammePlan) -> list[str]:
    """Return warnings on the caseload, DLM supply, unused tests, baseline and input data of `plan`."""
    warnings = []
    unused_test_count = plan.assumptions.available_test_count - plan.test_count
    if not plan.is_caseload_known:
        warnings.append(_("No caseload is given, so this is for 100 patients a year."))
    if plan.effective_trade_off != plan.trade_off and (plan.best_policies == Policy.FLQ_FOR_ALL).all():
        warnings.append(_("The DLM supply is too small for the choice at this λ."))
    elif plan.effective_trade_off != plan.trade_off:
        warnings.append(
            _("To fit the DLM supply with this plan, advise patients at λ = %g.") % plan.effective_trade_off
        )
    if plan.strategy.dlm_fill_rate < 1:
        shortage_message = _("Results alone call for more DLM than the supply: %s of those patients would go without.")
        warnings.append(shortage_message % format_percent(1 - plan.strategy.dlm_fill_rate))
    if unused_test_count and plan.test_count:
        surplus_message = ngettext(
            "%s test is left over, for any other patient.",
            "%s tests are left over, for any other patients.",
            unused_test_count,
        )
        warnings.append(surplus_message % format_number(unused_test_count, 0))
    if plan.better_baseline:
        policy, baseline_gain = plan.better_baseline
        baseline_message = _(
            "By the estimate, %(policy)s would gain %(points)s more points a year than the model, before any tests."
        )
        warnings.append(
            baseline_message % {"policy": _(POLICY_LABELS[policy]), "points": format_number(baseline_gain, 0)}
        )
    if plan.area.counted_regions:
        warnings += _build_count_table_warnings(plan.area.counted_regions)
    if plan.assumptions.untested != 1:
        scenario_message = _(
            "What if: the untested have %g times the odds of resistance of like patients who were tested."
        )
        warnings.append(scenario_message % plan.assumptions.untested)
    return warnings


def describe_test_assumptions(assumptions: Assumptions) -> str:
    """State the assumed accuracy and turnaround of the rapid test, and cite each preset that has these values."""
    matching_presets = (
        preset
        for preset in DIAGNOSTIC_PRESETS.values()
        if preset.assumption_values.items() <= vars(assumptions).items()
    )
    message = _(
        "The rapid test has %(sensitivity)g%% sensitivity and %(specificity)g%% specificity. No result: "
        "%(no_result)g%%. "
        "Days to a result: %(days)g."
    )
    return join_sentences([message % vars(assumptions), *(_(preset.source) for preset in matching_presets)])


def describe_plan_basis(plan: ProgrammePlan) -> list[str]:
    """Return sentences on the population, prevalence source and assumptions behind `plan`."""
    area = plan.area
    assumptions = plan.assumptions
    model = area.model
    bundle = area.model.bundle
    if area.counted_regions:
        sentences = [
            _(
                "Prevalence is forecast from your table of counts, whose tested patients are taken to stand for the "
                "rest."
            ),
            coverage.describe_shift_assumption(bundle),
        ]
    else:
        sentences = [describe_setting_prevalence(model), coverage.describe_setting_basis(model)]
    sentences.append(describe_knowledge_shares(model))
    if assumptions.longer == 100:
        sentences.append(_("Every patient is taken to be on a longer regimen; worldwide, about 54% were in 2024."))
    else:
        sentences.append(_("Drugs are counted for the %g%% of patients on a longer regimen.") % assumptions.longer)
    if assumptions.suspected:
        suspicion_message = _(
            "The %(suspected)g%% with a ground for suspicion start on the FLQ, and %(suspected_resistant)g%% of them "
            "are taken to be resistant."
        )
        sentences.append(suspicion_message % vars(assumptions))
    else:
        sentences.append(_("No patient is taken to have a ground for suspicion."))
    if not area.counted_regions and not area.is_single_region and get_low_coverage_regions(bundle):
        sentences.append(_("Districts that were hardly ever tested are counted, though their patients get no risk."))
    if model.rule != "calibrated":
        sentences.append(_("The plan follows the calibrated rule, p* = 1/(1+λ), and not the paper's."))
    return [
        *sentences,
        describe_test_assumptions(assumptions),
        _("Send a sample from every patient, whatever the plan."),
    ]


def describe_untested_scenario(plan: ProgrammePlan) -> str:
    """State the fraction of patients without an FLQ result, and the prevalence at their assumed odds ratio."""
    regions = plan.area.regions
    tested_fraction = float(regions.patient_share @ regions.share_tested)
    arguments = {
        "share": format_percent(1 - tested_fraction),
        "prevalence": format_percent(float(regions.patient_share @ plan.area.prevalence.value)),
    }
    if not math.isnan(tested_fraction):
        return (
            _("%(share)s of patients had no FLQ result. With this choice, the prevalence is %(prevalence)s.")
            % arguments
        )
    return (
        _("The share untested is not known, so this applies to everyone. The prevalence is then %(prevalence)s.")
        % arguments
    )


def describe_expected_loss(uncertainty: PolicyUncertainty) -> str:
    """State the expected value of perfect information per year, in net benefit and in effective regimens."""
    loss = float(uncertainty.expected_loss.sum())
    arguments = {
        "loss": format_number(loss, 1),
        "regimens": format_number(loss / max(uncertainty.plan.trade_off, 1e-9), 1),
    }
    message = _(
        "Deciding now, without knowing more, is expected to lose %(loss)s points of net benefit a year: the worth of "
        "%(regimens)s effective regimens."
    )
    return message % arguments
