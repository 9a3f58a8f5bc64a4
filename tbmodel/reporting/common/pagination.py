"""Page size and page labels for long tables."""

PAGE_SIZE = 25


def build_page_labels(row_count: int, page_size: int = PAGE_SIZE) -> dict[str, str]:
    """Map each page's zero-based row offset, as a string, to its one-based row range, such as "26–50"."""
    return {
        str(offset): f"{offset + 1}–{min(offset + page_size, row_count)}" for offset in range(0, row_count, page_size)
    }
