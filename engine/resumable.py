"""Running one survey so that it can be stopped at any moment."""

from __future__ import annotations

import time
from collections.abc import Callable

import shapely

from .errors import RasterError
from .imagery import NO_DATA
from .journal import Journal
from .search import SearchState
from .survey import Survey

SAVE_SECONDS = 1.0


def run_survey(
    survey: Survey, journal: Journal, state: SearchState, report_progress: Callable[[float, float], None]
) -> shapely.Geometry:
    """Finish the search and return its footprint. Progress is the fraction done, and the last step's share."""
    search = survey.search
    saved_at, done = time.monotonic(), search.fraction_done(state)
    try:
        for ships in search.run(state):
            if len(ships) or state.steps_done == len(search.steps) or time.monotonic() - saved_at > SAVE_SECONDS:
                journal.save(state, survey.ship_rows(ships))
                saved_at = time.monotonic()
            before, done = done, search.fraction_done(state)
            report_progress(done, done - before)
        footprint = survey.footprint(state.searched)
        if footprint.is_empty:
            raise RasterError(NO_DATA)
    except RasterError:
        if not journal.ships:
            journal.path.unlink()
        raise
    return footprint
