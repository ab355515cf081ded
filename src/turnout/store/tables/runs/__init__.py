"""The `runs` table: one summary row for each run, with its owner's epoch. Call any query as `tables.runs.NAME`."""

from turnout.store.tables.runs.children import *  # noqa: F403
from turnout.store.tables.runs.listings import *  # noqa: F403
from turnout.store.tables.runs.lookups import *  # noqa: F403
from turnout.store.tables.runs.retention import *  # noqa: F403
from turnout.store.tables.runs.searching import *  # noqa: F403
from turnout.store.tables.runs.writes import *  # noqa: F403
