"""HTML templates with automatic escaping, and reports as self-contained pages."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

MAX_TABLE_ROWS = 100


def load_templates(*packages: str) -> Environment:
    """Return the templates in the `templates` directories of `packages`. Earlier ones win."""
    return Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in packages]),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )


def render_page(
    package: str, template: str, *, full_output_option: str = "--json", **values: object
) -> str:
    """Render a report's template from the `templates` directory of `package`.

    The template extends `report.html`, with the blocks `title`, `main` and optionally `style`.
    It can import the macros `table` and `dot_plot` from `parts.html`. When these omit rows, they
    refer the reader to `full_output_option`.
    """
    templates = load_templates(package, "aspectual.reporting")
    templates.globals.update(max_table_rows=MAX_TABLE_ROWS, full_output_option=full_output_option)
    return templates.get_template(template).render(**values)
