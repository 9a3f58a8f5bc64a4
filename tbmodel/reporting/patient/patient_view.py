"""View model for one patient, shared by the page and the printout. It makes no clinical decision."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tbmodel.data.parsing.clinical_values import get_clinical_values
from tbmodel.data.schema.columns import NO_RESULT, Column
from tbmodel.data.schema.medicines import identify_levels
from tbmodel.guideline.dosing import MONTHS_PER_YEAR
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.language import _
from tbmodel.recommendation.eligibility import EligibilityStatus
from tbmodel.recommendation.patient_assessment import DecisionStability, PatientAssessment
from tbmodel.recommendation.patient_form import build_form_columns
from tbmodel.recommendation.reasons import AdviceStatus, Reason, ReasonCode
from tbmodel.recommendation.recommend import Recommendation, RecommendationBatch
from tbmodel.recommendation.treatment_plan import DLM
from tbmodel.reporting.common.formatting import format_compact_number, format_percent, join_sentences
from tbmodel.reporting.common.headline import Headline
from tbmodel.reporting.common.html import render_template
from tbmodel.reporting.common.model_messages import describe_dlm_ranges
from tbmodel.reporting.patient import headlines, prescription_messages, recommendation_messages
from tbmodel.reporting.policy.policy_messages import format_no_gain_warning

MIN_RISK_CONTRIBUTION = 0.005  # absolute change in risk
MAX_RISK_CONTRIBUTIONS = 6


class RegimenOption(NamedTuple):
    """One entry of the regimen list, with translated text. `is_planned` marks the regimen of the plan."""

    name: str
    duration: str
    eligibility_status: EligibilityStatus
    detail: str
    is_planned: bool


@dataclass(frozen=True)
class PatientView:
    """Translated display values for `patient` at the given `trade_off`."""

    patient: PatientAssessment
    trade_off: float
    is_example: bool = False

    @cached_property
    def _batch(self) -> RecommendationBatch:
        return self.patient.scored_patients.recommend_treatment(self.trade_off)

    @cached_property
    def recommendation(self) -> Recommendation:
        """Return the patient's recommendation at `trade_off`."""
        return self._batch[0]

    @property
    def guideline(self) -> ClinicalGuideline:
        """Return the guideline that the recommendation follows."""
        return self.patient.scored_patients.guideline

    @cached_property
    def stability(self) -> DecisionStability | None:
        """Return the stability of the drug choice under resampling, or None if the risk does not determine it."""
        return self.patient.compute_stability(self.recommendation.risk_choice)

    @property
    def headline(self) -> Headline:
        """Return the headline for the plan's action, with the reasons that do not concern the risk."""
        recommendation = self.recommendation
        reasons = [reason for reason in recommendation.reasons if not self._concerns_risk(reason)]
        note = recommendation_messages.format_recommendation_note(recommendation, reasons, self.guideline)
        return headlines.build_recommendation_headline(recommendation, self.guideline)._replace(detail=note)

    @property
    def choice_headline(self) -> Headline | None:
        """Return the headline of the FLQ or DLM choice with the reasons that concern the risk, if there is one."""
        recommendation = self.recommendation
        screening_status = self.patient.scored_patients.screening.status[0]
        has_risk = recommendation.risk_choice is not None
        headline = headlines.build_choice_headline(recommendation, screening_status, has_risk, self.guideline)
        reasons = filter(self._concerns_risk, recommendation.reasons)
        detail = recommendation_messages.describe_reasons(recommendation, reasons, self.guideline)
        if recommendation.status == AdviceStatus.NOT_ELIGIBLE and recommendation.choice_exclusions:
            detail = recommendation_messages.describe_reason(Reason(ReasonCode.CHOICE_RULED_OUT), self.guideline)
        elif recommendation.risk_choice and not recommendation.pending_questions:
            detail = join_sentences([detail, self._prompt_for_safeguards()])
        return headline._replace(detail=detail) if headline else None

    def _prompt_for_safeguards(self) -> str:
        """Return a prompt for the unanswered grounds for suspicion, either of which would void the choice."""
        prompts = {
            ("prior_flq", "flq_contact"): _("Also ask about earlier FLQ use and contact with a resistant case."),
            ("prior_flq",): _("Also ask about earlier FLQ use."),
            ("flq_contact",): _("Also ask about contact with a resistant case."),
        }
        unanswered = tuple(name for name in ("prior_flq", "flq_contact") if not self.patient.answers.get(name))
        return prompts.get(unanswered, "")

    @staticmethod
    def _concerns_risk(reason: Reason) -> bool:
        return reason.code in recommendation_messages.RISK_REASON_CODES

    @property
    def prescription_rows(self) -> list[prescription_messages.PrescriptionRow]:
        """Return the translated row of each of today's drugs."""
        recommendation = self.recommendation
        return [
            prescription_messages.build_prescription_row(prescribed, self.guideline.regimens[recommendation.regimen])
            for prescribed in recommendation.prescription
        ]

    @property
    def dose_notes(self) -> str:
        """Return what is said once beside the doses: the weight, the notes that apply, the review and the sources."""
        patients = self.patient.scored_patients.patients
        weight = get_clinical_values(patients, "weight")[0]
        tables = [prescribed.table for prescribed in self.recommendation.prescription if prescribed.table]
        uses_weight = any(band.kg for table in tables for band in table.bands)
        sources = "; ".join(dict.fromkeys(_(table.source) for table in tables))
        notes = [rule for rule in self.guideline.dose_notes if rule.evaluate(patients)[0] == 1]
        return join_sentences(
            [
                _("The doses are for a weight of %g kg.") % weight if uses_weight and weight > 0 else "",
                *map(recommendation_messages.format_cited_text, notes),
                _(self.guideline.dose_review) if tables else "",
                _("Source: %s.") % sources if tables else "",
                "" if all(table.checked for table in tables) else _("(Not checked against its source.)"),
            ]
        )

    @property
    def checklist(self) -> list[str]:
        """Return the baseline tests, findings and results that are still missing."""
        return prescription_messages.build_checklist(self.recommendation, self.guideline)

    @property
    def monitoring_groups(self) -> list[tuple[list[datetime.date], str]]:
        """Return the dates of each group of tests, for a first dose today."""
        if not self.recommendation.drugs:
            return []
        return prescription_messages.group_monitoring_dates(self.recommendation, self.guideline, datetime.date.today())

    @property
    def stability_description(self) -> str:
        """Describe how the drug choice varies with λ and across the bootstrap models. "" if there is no choice."""
        if self.stability is None:
            return ""
        if self.recommendation.longer_choice == DLM:
            disagreement_message = _("Of %(models)d refitted models, %(share)s would keep the FLQ.")
        else:
            disagreement_message = _("Of %(models)d refitted models, %(share)s would choose DLM.")
        arguments = {
            "models": len(self.patient.model.bundle.bootstrap_models),
            "share": format_percent(self.stability.disagreement_rate),
        }
        return join_sentences(
            [
                describe_dlm_ranges(self.patient.dlm_trade_off_ranges),
                disagreement_message % arguments,
                format_no_gain_warning(self._batch.policy_comparison),
            ]
        )

    @property
    def reminder(self) -> str:
        """Return the reminder to send a sample for an FLQ test, or "" if there is a result."""
        return recommendation_messages.format_sample_reminder(self.recommendation, self.guideline)

    @property
    def instructions(self) -> dict[str, str]:
        """Map "Today" and each possible FLQ result to its treatment instruction."""
        recommendation = self.recommendation
        actions = {
            _("Today"): recommendation.today,
            _("If the result is susceptible"): recommendation.if_susceptible,
            _("If the result is resistant"): recommendation.if_resistant,
        }
        return {
            condition: recommendation_messages.format_instruction(action)
            for condition, action in actions.items()
            if action
        }

    @property
    def regimen_options(self) -> Iterator[RegimenOption]:
        """Yield each regimen with the patient's eligibility for it, in order of preference."""
        for key, eligibility in self.recommendation.eligibility.items():
            regimen = self.guideline.regimens[key]
            detail = recommendation_messages.describe_regimen_option(eligibility, regimen)
            yield RegimenOption(
                _(regimen.name), _(regimen.length), eligibility.openness, detail, key == self.recommendation.regimen
            )

    @property
    def alternatives_description(self) -> str:
        """List the regimens not excluded for the patient, if the planned regimen yields no treatment."""
        return recommendation_messages.describe_alternative_regimens(
            self.recommendation, self.recommendation.eligibility, self.guideline
        )

    @property
    def sources(self) -> list[str]:
        """Return the distinct sources cited by the displayed steps and eligibility rules."""
        recommendation = self.recommendation
        actions = (recommendation.today, recommendation.if_susceptible, recommendation.if_resistant)
        steps = [action.step for action in actions if action and action.step]
        rules = [
            rule
            for eligibility in recommendation.eligibility.values()
            for rule in (*eligibility.exclusions, *eligibility.modifications)
        ]
        return list(dict.fromkeys(_(item.source) for item in (*steps, *rules)))

    def _format_answer(self, column: Column) -> str | None:
        """Format the patient's value for `column`, or return None if it is missing."""
        value = self.patient.answers.get(column.name)
        if value is None or value == "":
            return None
        if column.kind == "list":
            levels = identify_levels(str(value), column)
            return ", ".join(_(level) for level in column.levels if level in levels) or _("no")
        if value == NO_RESULT:
            return _("not confirmed")
        if isinstance(value, str):
            return value if column.kind == "district" else _(value)
        if column.name == "age" and 0 < value < 2:
            return _("%g months") % round(MONTHS_PER_YEAR * value, 1)
        return f"{format_compact_number(value)} {_(column.unit)}".strip()

    @property
    def predictor_inputs(self) -> dict[str, str | None]:
        """Map the label of each model predictor to its formatted value, or to None if it is missing."""
        columns = self.patient.model.input_schema
        return {_(column.label): self._format_answer(column) for column in columns}

    @property
    def all_inputs(self) -> dict[str, str]:
        """Map the label of each answered column to its value, and of each unanswered basic one to "Unknown"."""
        form_columns = build_form_columns(self.patient.model.input_schema, self.guideline)
        always_listed = (*form_columns.basics, *form_columns.safeguards)
        values = {column: self._format_answer(column) for column in form_columns.columns}
        return {
            _(column.label): value or _("Unknown")
            for column, value in values.items()
            if value or column in always_listed
        }

    @property
    def optional_inputs(self) -> dict[str, str]:
        """Map the label of each answered finding and result, which a closed expander hides, to its value."""
        form_columns = build_form_columns(self.patient.model.input_schema, self.guideline)
        columns = (*form_columns.findings, *form_columns.results)
        return {_(column.label): value for column in columns if (value := self._format_answer(column))}

    @property
    def risk_contributions(self) -> list[tuple[str, float]]:
        """Return `(label, change in risk)` for the predictors with the largest effect on the risk."""
        columns = {column.name: column for column in self.patient.model.input_schema}
        return [
            (f"{_(columns[name].label)}: {self._format_answer(columns[name]) or ''}", contribution)
            for name, contribution in self.patient.risk_contributions[:MAX_RISK_CONTRIBUTIONS]
            if abs(contribution) >= MIN_RISK_CONTRIBUTION
        ]

    def render_printout(self) -> str:
        """Render the patient summary, of at most two pages, as a standalone HTML document."""
        return render_template("printout.html", view=self, date=datetime.date.today())
