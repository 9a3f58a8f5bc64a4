"""The pocket page's safeguards: the app's screening and its messages, evaluated for every combination of answers."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np

from tbmodel.data.schema.columns import RESISTANT, RESULT_LEVELS, RR_TB_CONTACT
from tbmodel.errors import InputError
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.language import _
from tbmodel.offline.decision_diagram import build_decision_diagram
from tbmodel.offline.questions import PocketQuestion, build_patients
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.recommendation.encoded_array import EncodedArray, encode_mask, map_rows
from tbmodel.recommendation.patient_form import SAFEGUARD_COLUMNS
from tbmodel.recommendation.reasons import PLAN_REASON_CODES, AdviceStatus, Reason, ReasonCode
from tbmodel.recommendation.recommend import RecommendationBatch, ScoredPatients, score_patients
from tbmodel.recommendation.risk_estimates import RiskEstimates
from tbmodel.recommendation.treatment_plan import TreatmentPlan
from tbmodel.reporting.common.formatting import join_sentences
from tbmodel.reporting.patient import recommendation_messages as messages

MAX_COMBINATIONS = 6_000_000
# Three derived axes, which pocket.js also names.
ANSWERED_AXIS = "_answered"  # whether any predictor without an axis of its own is answered
OTHER_AXIS = "_other"  # whether any question other than a predictor or safeguard is answered
HIGH_RISK_AXIS = "_high"  # whether the risk reaches p*
Leaf = tuple[tuple[str, str], ...]  # (slot name, text) pairs; a slot is a placeholder in pocket.html
_LeafBuilder = Callable[[RecommendationBatch], EncodedArray[Leaf]]
_CLAUSE_BOUNDARY = re.compile(r"(?<=[.;:]) ")


@dataclass(frozen=True, eq=False)
class _ConstantRiskEstimates(RiskEstimates):
    """Risk estimates in which every row that has a risk gets `constant_risk`."""

    constant_risk: float = 0.0

    @cached_property
    def value(self) -> np.ndarray:
        return np.where(self.has_risk, self.constant_risk, np.nan)


@dataclass(frozen=True)
class AdviceTable:
    """The advice for every combination of answers to `questions`, serialised as decision diagrams by `to_dict`."""

    model: AdjustedModel
    guideline: ClinicalGuideline
    trade_off: float
    questions: dict[str, list[PocketQuestion]]  # "safeguards", and "predictors": the inputs of the model

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serialisable tables that pocket.js reads. Raise InputError above MAX_COMBINATIONS.

        To save space, text is split into deduplicated clauses, and a leaf stores each slot's clause indices.
        """
        clause_indices: dict[str, int] = {}

        def encode_text(text: str) -> list[int]:
            clauses = filter(None, _CLAUSE_BOUNDARY.split(text))
            return [clause_indices.setdefault(clause, len(clause_indices)) for clause in clauses]

        diagrams = []
        for leaves, leaf_indices in self._tabulate_leaves():
            root, nodes = build_decision_diagram(leaf_indices)
            slots = [slot for slot, _text in leaves[0]]
            encoded_leaves = [[encode_text(text) for _slot, text in leaf] for leaf in leaves]
            diagrams.append({"slots": slots, "root": root, "nodes": nodes, "leaves": encoded_leaves})
        derived_axes = {RR_TB_CONTACT.name: OTHER_AXIS}
        axes = [
            name if name in self.answer_classes else derived_axes.get(name, ANSWERED_AXIS) for name in self._axis_values
        ]
        return {
            "axes": [*axes, HIGH_RISK_AXIS],
            "classes": self.answer_classes,
            "diagrams": diagrams,
            "clauses": list(clause_indices),
        }

    def build_unseen_answer_notes(self, question: PocketQuestion) -> dict[int, str]:
        """Return, by answer index, the note for each answer to `question` that did not occur in training."""
        return {
            answer_index: messages.describe_reason(reason, self.guideline)
            for answer_index, (_status, reasons) in enumerate(self._screen_each_answer(question))
            for reason in reasons
            if reason.code == ReasonCode.ANSWER_UNSEEN
        }

    @cached_property
    def answer_classes(self) -> dict[str, list[int]]:
        """Return the equivalence class of each answer, for each question that a safeguard or a range depends on.

        Unknown is always class 0.
        """
        classes = {}
        for name, question in self._questions_by_name.items():
            if question.column in SAFEGUARD_COLUMNS or len(question.bin_starts) > 1:
                classes[name] = list(range(len(question.values)))
                continue
            _unknown_reasons, *answer_reasons = self._find_out_of_range_reasons(question)
            if any(answer_reasons):
                unique_reasons = list(dict.fromkeys(answer_reasons))
                classes[name] = [0, *(1 + unique_reasons.index(reasons) for reasons in answer_reasons)]
        return classes

    @cached_property
    def _questions_by_name(self) -> dict[str, PocketQuestion]:
        return {question.column.name: question for section in self.questions.values() for question in section}

    @cached_property
    def _axis_values(self) -> dict[str, np.ndarray]:
        """Return one representative value per answer class, by question name.

        If some predictors have no classes, the first of them is appended to represent them all, as ANSWERED_AXIS.
        """
        axis_values = {}
        for name, classes in self.answer_classes.items():
            _unique_classes, first_indices = np.unique(classes, return_index=True)
            axis_values[name] = self._questions_by_name[name].values[first_indices]
        for question in self.questions["predictors"]:
            if question.column.name not in axis_values:
                axis_values[question.column.name] = question.values[:2]  # Unknown, and any one answer
                break
        axis_values[RR_TB_CONTACT.name] = np.array([np.nan, 0])  # it represents the other questions, as OTHER_AXIS
        return axis_values

    @cached_property
    def _in_range_answers(self) -> dict[str, float]:
        """Return values by column name: `xpert_rif` resistant, and one in range for each mandatory predictor."""
        answers = {"xpert_rif": float(RESULT_LEVELS.index(RESISTANT))}
        for question in self.questions["predictors"]:
            patients = build_patients({question.column.name: question.values}, self.model.bundle.predictors)
            is_in_range = np.ones(len(patients), bool)
            for group in self.model.bundle.low_coverage_groups:
                if group.match_patients(patients).any():
                    is_in_range &= ~group.match_possible_patients(patients)
            in_range_values = question.values[is_in_range]
            is_unknown_in_range = is_in_range[0]
            if len(in_range_values) and not is_unknown_in_range:
                answers[question.column.name] = in_range_values[len(in_range_values) // 2]
        return answers

    def _score_answers(self, values: dict[str, np.ndarray]) -> ScoredPatients:
        patients = build_patients(values, (*self.guideline.custom_columns, *self.model.bundle.predictors))
        return score_patients(self.model, self.guideline, patients, self.guideline.drug_choice_regimen)

    def _screen_each_answer(self, question: PocketQuestion) -> list[tuple[AdviceStatus, tuple[Reason, ...]]]:
        """Return the status and reasons for each answer to `question`, for a patient who is otherwise in range."""
        answer_count = len(question.values)
        other_values = {name: np.full(answer_count, value) for name, value in self._in_range_answers.items()}
        screening = self._score_answers(other_values | {question.column.name: question.values}).screening
        return [(screening.status[row], screening.reasons[row]) for row in range(answer_count)]

    def _find_out_of_range_reasons(self, question: PocketQuestion) -> list[tuple[Reason, ...]]:
        """Return, for each answer, the reasons why it puts a patient out of range; empty if it does not."""
        return [
            tuple(map(self._omit_district_name, reasons)) if status == AdviceStatus.OUT_OF_RANGE else ()
            for status, reasons in self._screen_each_answer(question)
        ]

    def _omit_district_name(self, reason: Reason) -> Reason:
        """Replace a district's name in `reason` with an ellipsis, so that all districts share one message."""
        is_district = any(
            column.kind == "district" and column.label == reason.column for column in self.model.input_schema
        )
        return reason._replace(value="…") if is_district else reason

    def _generate_batches(self) -> Iterator[list[RecommendationBatch]]:
        """Yield all answer combinations in row-major chunks, each as two batches: risk below p*, and risk at p*."""
        axis_values = list(self._axis_values.values())
        if prod(map(len, axis_values)) > MAX_COMBINATIONS:
            raise InputError(_("This clinical file and model ask too many questions for their rules to fit in tables."))
        threshold = self.model.compute_threshold(self.trade_off)
        for leading_values in product(*axis_values[:2]):
            grids = np.meshgrid(*leading_values, *axis_values[2:], indexing="ij")
            values = {name: grid.ravel() for name, grid in zip(self._axis_values, grids, strict=True)}
            scored_patients = self._score_answers(values)
            yield [self._recommend_at_risk(scored_patients, risk) for risk in (0.0, threshold)]

    def _recommend_at_risk(self, scored_patients: ScoredPatients, risk: float) -> RecommendationBatch:
        risks = scored_patients.choice_risks
        constant_risks = _ConstantRiskEstimates(risks.model, risks.patients, risks.has_risk, risk)
        return replace(scored_patients, choice_risks=constant_risks).recommend_treatment(self.trade_off)

    def _build_screening_leaves(self, batch: RecommendationBatch) -> EncodedArray[Leaf]:
        def build_leaf(status: AdviceStatus, result: str, has_risk: bool, plan: TreatmentPlan) -> Leaf:
            return (
                ("status", status.value),
                ("result", result),
                ("hasRisk", "yes" if has_risk else ""),
                ("riskChoice", plan.longer_choice if has_risk else ""),
            )

        scored_patients = batch.scored_patients
        has_risk = encode_mask(scored_patients.choice_risks.has_risk)
        return map_rows(
            build_leaf, scored_patients.screening.status, scored_patients.screening.flq_result, has_risk, batch.plans
        )

    def _build_note_leaf(self, reasons: tuple[Reason, ...]) -> Leaf:
        """Sort the safeguards' reasons into four notes. `build_unseen_answer_notes` provides ANSWER_UNSEEN."""
        sentences: dict[str, list[str]] = {"note": [], "riskNote": [], "overrideNote": [], "rifampicinNote": []}
        for reason in reasons:
            if reason.code in (*PLAN_REASON_CODES, ReasonCode.ANSWER_UNSEEN):
                continue
            slot = "riskNote" if reason.code in messages.RISK_REASON_CODES else "note"
            if reason.code in (ReasonCode.MODEL_WORSE, ReasonCode.MODEL_GIVES_ONE_DRUG):
                slot = "overrideNote"
            elif reason.code in (ReasonCode.RIFAMPICIN_NOT_RESISTANT, ReasonCode.RIFAMPICIN_NOT_GIVEN):
                slot = "rifampicinNote"  # omitted for a child with an RR-TB contact
            sentences[slot].append(messages.describe_reason(self._omit_district_name(reason), self.guideline))
        return tuple((slot, join_sentences(texts)) for slot, texts in sentences.items())

    def _list_leaf_builders(self) -> list[_LeafBuilder]:
        """Return one builder per group of slots. A separate diagram for each group keeps the diagrams small."""
        return [self._build_screening_leaves, lambda batch: map_rows(self._build_note_leaf, batch.reasons)]

    def _tabulate_leaves(self) -> Iterator[tuple[list[Leaf], np.ndarray]]:
        """Yield, per group of slots, its distinct leaves and a table of leaf indices with one dimension per axis."""
        builders = self._list_leaf_builders()
        leaf_maps: list[dict[Leaf, int]] = [{} for _builder in builders]
        chunk_lists: list[list[np.ndarray]] = [[] for _builder in builders]
        for batches in self._generate_batches():
            for build_leaves, index_by_leaf, chunks in zip(builders, leaf_maps, chunk_lists, strict=True):
                columns = [_assign_leaf_indices(build_leaves(batch), index_by_leaf) for batch in batches]
                chunks.append(np.column_stack(columns))
        shape = (*map(len, self._axis_values.values()), 2)  # HIGH_RISK_AXIS is last
        for index_by_leaf, chunks in zip(leaf_maps, chunk_lists, strict=True):
            yield list(index_by_leaf), np.concatenate(chunks).reshape(shape)


def _assign_leaf_indices(leaves: EncodedArray[Leaf], index_by_leaf: dict[Leaf, int]) -> np.ndarray:
    """Return each row's index in `index_by_leaf`, adding any leaf that is not yet in it."""
    indices = [index_by_leaf.setdefault(leaf, len(index_by_leaf)) for leaf in leaves.values]
    return np.array(indices, np.int32)[leaves.codes]
