"""Labels and layout of the screen on which a list's unread text is reviewed."""

from typing import NamedTuple

from tbmodel.data.review.items import ReviewGroup, ReviewItem
from tbmodel.data.schema.column_map import ReviewDecision
from tbmodel.language import _, ngettext

MAX_TEXTS_WITH_CONTROLS = 40  # on a larger screen, only a group's first suspicious texts have a control of their own
MAX_CONTROLS_PER_COMPACT_GROUP = 3


class GroupLayout(NamedTuple):
    """The items of one group, by how they are displayed."""

    rows: list[ReviewItem]  # each with its own control
    tags: list[ReviewItem]  # listed in one paragraph


def is_compact(groups: list[ReviewGroup]) -> bool:
    """Return whether `groups` have too many texts for each to get a control."""
    return sum(len(group.items) for group in groups) > MAX_TEXTS_WITH_CONTROLS


def build_group_layout(group: ReviewGroup, is_expanded: bool) -> GroupLayout:
    """Give a control to every item if `is_expanded`, and otherwise to the first suspicious ones."""
    suspicious_count = sum(item.is_suspicious for item in group.items)
    row_count = len(group.items) if is_expanded else min(suspicious_count, MAX_CONTROLS_PER_COMPACT_GROUP)
    return GroupLayout(group.items[:row_count], group.items[row_count:])


def build_decision_options(group: ReviewGroup) -> dict[ReviewDecision, str]:
    """Map each decision that a text of `group` can get to its label."""
    results: dict[ReviewDecision, str] = {"resistant": _("FLQ resistant"), "susceptible": _("FLQ susceptible")}
    return {"clear": _("Not relevant"), **(results if group.is_markable else {}), "hold": _("Hold")}


def describe_group(group: ReviewGroup) -> str:
    """Return the remarks on `group`: whom it holds, and how many texts are not displayed yet."""
    remarks = [] if group.is_markable else [_("This text may concern any patient.")]
    if group.hidden_count:
        message = ngettext("%d more text follows these.", "%d more texts follow these.", group.hidden_count)
        remarks.append(message % group.hidden_count)
    return " ".join(remarks)


def list_ordinary_texts(groups: list[ReviewGroup]) -> dict[str, list[str]]:
    """Return the undecided texts that are not suspicious, by label. A label without any is omitted."""
    return {group.label: texts for group in groups if (texts := group.list_undecided(is_suspicious=False))}
