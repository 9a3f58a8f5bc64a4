"""The decisions on a patient list's unread text. They hold patients' text, so they stay in the session's memory."""

from dataclasses import dataclass, field

from tbmodel.data.schema.column_map import ColumnMap, ReviewDecision


@dataclass(slots=True)
class ReviewState:
    """The decisions by label and text, and the headers of the table that they were made for."""

    headers: list[str] = field(default_factory=list)
    decisions: dict[str, dict[str, ReviewDecision]] = field(default_factory=dict)
    expanded_labels: set[str] = field(default_factory=set)

    def record_decisions(self, texts_by_label: dict[str, list[str]], decision: ReviewDecision) -> None:
        """Record `decision` for each of the texts. `decisions` is replaced, because cached results refer to it."""
        self.decisions = self.decisions | {
            label: self.decisions.get(label, {}) | dict.fromkeys(texts, decision)
            for label, texts in texts_by_label.items()
        }

    def apply_decisions(self, column_map: ColumnMap, headers: list[str]) -> ColumnMap:
        """Return `column_map` with the decisions. Under other `headers` a text may differ in meaning, so they lapse."""
        if headers != self.headers:
            self.headers = headers
            self.decisions = {}
            self.expanded_labels = set()
        return column_map.model_copy(update={"review": self.decisions})
