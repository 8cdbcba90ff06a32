"""HTML from templates, with every value escaped."""

from typing import Any

import jinja2

from kg_models.explanation.phrases import format_region_name

_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("kg_services.report"), autoescape=True
)
_environment.globals["format_region_name"] = format_region_name


def render_template(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(values)
