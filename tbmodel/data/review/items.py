"""The texts of a file that need review, grouped by column with the suspicious first."""

from typing import NamedTuple

import pandas as pd

from tbmodel.data.lab_results.headers import is_result_related_header
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.review.clinical_words import has_clinical_word, is_suspicious_text
from tbmodel.data.schema.column_map import ColumnMap, ReviewDecision

MAX_TEXTS_PER_GROUP = 200  # undecided texts on one screen; the rest follow once these are decided


class ReviewItem(NamedTuple):
    """One distinct text."""

    text: str
    is_suspicious: bool
    decision: ReviewDecision | None


class ReviewGroup(NamedTuple):
    """The texts of one column, one sheet, or the margins of the table."""

    label: str
    items: list[ReviewItem]  # the suspicious first
    is_markable: bool  # whether a text belongs to particular patients, and so can be their result
    hidden_count: int  # undecided texts beyond MAX_TEXTS_PER_GROUP

    def list_undecided(self, is_suspicious: bool) -> list[str]:
        """Return the undecided texts that are, or are not, suspicious."""
        return [item.text for item in self.items if item.decision is None and item.is_suspicious == is_suspicious]


def _build_group(
    label: str, texts: pd.Series, recognised: set[str], is_markable: bool, column_map: ColumnMap
) -> ReviewGroup:
    decisions = column_map.review.get(label, {})
    is_suspicious = texts.isin(recognised) | is_suspicious_text(texts)
    has_clinical_label = has_clinical_word(pd.Series([label]))[0]
    if is_markable and (has_clinical_label or is_result_related_header(label.rpartition(" › ")[2])):
        is_suspicious[:] = True
    order = is_suspicious.sort_values(ascending=False, kind="stable").index
    is_undecided = ~texts[order].isin(decisions)
    visible_indices = order[~is_undecided | (is_undecided.cumsum() <= MAX_TEXTS_PER_GROUP)]
    pairs = zip(texts[visible_indices], is_suspicious[visible_indices], strict=True)
    items = [ReviewItem(text, is_text_suspicious, decisions.get(text)) for text, is_text_suspicious in pairs]
    return ReviewGroup(label, items, is_markable, len(texts) - len(items))


def build_review_groups(parsed: ParsedTable, column_map: ColumnMap) -> list[ReviewGroup]:
    """Return one group per label of `parsed.unread_columns`. Those with a suspicious text come first."""
    groups = []
    for label in dict.fromkeys(column.label for column in parsed.unread_columns):
        columns = [column for column in parsed.unread_columns if column.label == label]
        texts = pd.concat([column.texts for column in columns]).drop_duplicates(ignore_index=True)
        recognised = {text for column in columns for text in column.recognised_texts}
        groups.append(_build_group(label, texts, recognised, columns[0].is_markable, column_map))
    return sorted(groups, key=lambda group: not group.items[0].is_suspicious)
