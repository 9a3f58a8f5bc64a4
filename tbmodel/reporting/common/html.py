"""Jinja rendering for pages and documents. Autoescaping is on, so user input is never interpreted as HTML."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from tbmodel.artifacts.labels import SIMULATED_WARNING
from tbmodel.language import TranslatedString, _, get_language
from tbmodel.reporting.common import coverage, formatting, labels, model_messages


def _translate_markup(message: str, **values: Any) -> Markup:
    """Translate the trusted HTML `message`, and interpolate `values` with strings escaped."""
    escaped_values = {name: escape(value) if isinstance(value, str) else value for name, value in values.items()}
    return Markup(TranslatedString(_(message).replace('"', "&#34;")) % escaped_values)


@cache
def _get_environment() -> Environment:
    """Return the Jinja environment, which loads from every `templates` directory of the package."""
    environment = Environment(
        loader=FileSystemLoader(sorted(Path(__file__).parents[2].rglob("templates"))),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    # In a template, `_` treats its message as trusted HTML, so it must only receive literals. Other text goes through
    # `translated`. Only shared helpers are globals: a template loads a feature's module with `import_module`.
    environment.globals |= {
        "_": _translate_markup,
        "import_module": import_module,
        "translated": _,
        "language": get_language,
        "coverage": coverage,
        "formatting": formatting,
        "labels": labels,
        "model_messages": model_messages,
        "SIMULATED_WARNING": SIMULATED_WARNING,
    }
    return environment


def render_template(template: str, **values: Any) -> str:
    """Render the template file named `template` with `values` as its context."""
    return _get_environment().get_template(template).render(values)


def render_macro_html(name: str, *values: Any, source: str = "parts.html") -> str:
    """Call the macro `name` of the template file `source` with `values`, and return its HTML."""
    return str(getattr(_get_environment().get_template(source).module, name)(*values))


def render_with_plotly(template: str, **values: Any) -> str:
    """Render `template` with plotly.js inlined, so that the document's figures display offline."""
    from plotly.offline import get_plotlyjs

    return render_template(template, plotly=get_plotlyjs(), **values)
