"""The handlers of the concordance, of the fragments that it fetches, and of the random sample."""

from starlette.responses import PlainTextResponse, Response

from aspectual.browse.context import RequestContext
from aspectual.browse.rows import RowDetails
from aspectual.browse.views import parse_row_index
from aspectual.candidates.correction_store import CHECKED_FIELDS
from aspectual.candidates.corrections import MIN_CHECKS
from aspectual.errors import InputError
from aspectual.formatting import format_count
from aspectual.text.morphology import parse_event
from aspectual.web.app import redirect_to

_COLLAPSED_FACET_SIZE, _EXPANDED_FACET_SIZE = 7, 200


def show_concordance(context: RequestContext) -> Response:
    """Show a page of rows. Its script then requests each open facet."""
    concordance, view = context.concordance, context.view
    concordance.blind_checks.clear()
    return context.render(
        "concordance",
        view=view,
        total=concordance.count_rows(view),
        page=concordance.fetch_page(view),
        hints=concordance.database.get_value_hints(view.conditions),
        facet_fields=concordance.facet_fields,
        command=context.session.format_command("browse", view),
    )


def show_count(context: RequestContext) -> Response:
    """Return the view's current number of rows."""
    return PlainTextResponse(format_count(context.concordance.count_rows(context.view), "row"))


def show_facet(context: RequestContext) -> Response:
    """Show the counts of one field's values."""
    fields, index = context.concordance.facet_fields, context.request.path_params["index"]
    if index >= len(fields):
        raise InputError(f"there is no facet {index}; load the page again")
    is_expanded = "more" in context.request.query_params
    limit = _EXPANDED_FACET_SIZE if is_expanded else _COLLAPSED_FACET_SIZE
    facet = context.concordance.count_facet(context.view, fields[index], limit)
    return context.render(
        "facet", view=context.view, field=fields[index], facet=facet, is_expanded=is_expanded
    )


def show_row(context: RequestContext) -> Response:
    """Show a row's context, source and labels."""
    return _render_row(context, _fetch_requested_row(context))


def correct_row(context: RequestContext) -> Response:
    """Store the posted labels of a row, and show it."""
    labels = dict(context.form)
    if "event" in labels:
        labels["event"] = parse_event(labels["event"])
    if not labels:
        raise InputError("expected a use, a class or an event")
    context.concordance.add_correction(_fetch_requested_row(context), labels)
    return show_row(context)


def undo_correction(context: RequestContext) -> Response:
    """Undo the latest correction, and show its row."""
    return _render_row(context, context.concordance.step_history(is_undo=True))


def redo_correction(context: RequestContext) -> Response:
    """Redo the latest undone correction, and show its row."""
    return _render_row(context, context.concordance.step_history(is_undo=False))


def show_check(context: RequestContext) -> Response:
    """Show the next row of the random sample, without any of its labels."""
    concordance, sample_view = context.concordance, context.view.get_sample_view()
    return context.render(
        "check",
        view=context.view,
        sample_view=sample_view,
        progress=concordance.fetch_sample_progress(sample_view),
        min_checks=MIN_CHECKS,
        can_undo=bool(concordance.blind_checks),
        overriding_corrections=concordance.get_overriding_corrections(),
        stats_command=context.session.format_command("stats", sample_view),
    )


def submit_check(context: RequestContext) -> Response:
    """Store a check, or undo the latest. An empty field means "cannot tell"."""
    form, concordance = context.form, context.concordance
    if "undo" in form:
        concordance.undo_check()
    else:
        row = concordance.fetch_details(parse_row_index(form.get("row", "")), form.get("id", ""))
        concordance.add_check(row, {field: form.get(field) for field in CHECKED_FIELDS})
    return redirect_to(f"/check{context.view.format_query()}")


def _fetch_requested_row(context: RequestContext) -> RowDetails:
    row_index = parse_row_index(context.request.path_params["row"])
    return context.concordance.fetch_details(row_index, context.request.query_params.get("id", ""))


def _render_row(context: RequestContext, row: RowDetails) -> Response:
    context.concordance.blind_checks.clear()
    return context.render("row", row=row, rater_labels=context.concordance.get_rater_labels(row))
