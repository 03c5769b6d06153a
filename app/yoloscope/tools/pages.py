"""Fills the templates of reports: HTML pages that need no other file, script or network."""

from yoloscope.tools.charts import COLORS


def render(template: str, **values: object) -> bytes:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("yoloscope.tools"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    pages.globals.update(zip=zip, colors=COLORS)
    return pages.get_template(template).render(values).encode(errors="replace")
