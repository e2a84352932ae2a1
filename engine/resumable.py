"""Running one survey so that it can be stopped at any moment."""

from __future__ import annotations

import time
from collections.abc import Callable

import shapely

from .boxes import Array
from .errors import RasterError
from .imagery import NO_DATA
from .journal import Journal
from .search import SearchState
from .survey import Survey

SAVE_SECONDS = 1.0


def run_survey(
    survey: Survey, journal: Journal, state: SearchState, report_progress: Callable[[float, float, Array], None]
) -> shapely.Geometry:
    """Finish the search and return its footprint. Progress is the fraction done, a step's share, and its ships."""
    search = survey.search
    saved_at, done = time.monotonic(), search.fraction_done(state)
    glimpsed: list[Array] = []
    try:
        for found in search.run(state, glimpsed.append):
            if len(found) or state.steps_done == len(search.steps) or time.monotonic() - saved_at > SAVE_SECONDS:
                sure = found["score"] >= survey.confidence
                journal.save(state, survey.ship_rows(found[sure]), [] if sure.all() else survey.ship_rows(found[~sure]))
                saved_at = time.monotonic()
            before, done = done, search.fraction_done(state)
            report_progress(done, done - before, glimpsed.pop())
        footprint = survey.footprint(state.searched)
        if footprint.is_empty:
            raise RasterError(NO_DATA)
    except RasterError:
        if not (journal.ships or len(state.pending)):
            journal.path.unlink()
        raise
    return footprint
