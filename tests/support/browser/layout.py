"""Layout queries: clipped elements, chart rendering and the position of the safeguard questions."""

FIND_CLIPPED_ELEMENTS_SCRIPT = """() => [...document.querySelectorAll(
        '[data-testid=stMain], [data-testid=stMain] :is(.tb, .tb *, label, label *, button, .js-plotly-plot text)')]
    .filter(element => element.checkVisibility() && !element.closest('thead, .preview'))
    .filter(element => element.getBoundingClientRect().width > 1)
    .filter(element => {
        const bounds = element.getBoundingClientRect();
        const plotBounds = element.closest('.js-plotly-plot')?.getBoundingClientRect();
        if (plotBounds) return bounds.left < plotBounds.left - 1 || bounds.right > plotBounds.right + 1;
        const hasOverflow = element.scrollWidth > element.clientWidth + 1;
        const isTruncated = hasOverflow && getComputedStyle(element).overflowX !== 'visible';
        return isTruncated || bounds.left < 0 || bounds.right > innerWidth + 1;
    })
    .map(element => element.textContent.slice(0, 60))"""
ARE_CHARTS_RENDERED_SCRIPT = """() => [...document.querySelectorAll('[data-testid=stPlotlyChart]')]
    .filter(chart => chart.checkVisibility())
    .every(chart => {
        const svg = chart.querySelector('.main-svg');
        return svg && Math.abs(svg.getBoundingClientRect().width - chart.clientWidth) < 2;
    })"""


def find_clipped_elements(page):
    """Return the first 60 characters of each element that is truncated, or exceeds its chart or the viewport."""
    return page.evaluate(FIND_CLIPPED_ELEMENTS_SCRIPT)


def wait_for_charts(page):
    """Wait until Plotly, which renders asynchronously, has drawn every visible chart at its container's width."""
    page.wait_for_function(ARE_CHARTS_RENDERED_SCRIPT)


def assert_safeguards_above(page, selector):
    """Assert that the last safeguard button ends above the element that matches `selector`."""
    button_bounds = page.locator(".st-key-safeguards button").last.bounding_box()
    element_bounds = page.locator(selector).bounding_box()
    assert button_bounds["y"] + button_bounds["height"] <= element_bounds["y"]
