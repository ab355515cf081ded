"""Which backups are kept, and deleting the others."""

from collections.abc import Mapping

from turnout.delivery.archive import Archive, Index, time_of
from turnout.workflow.delivery import Backup
from turnout.workflow.snapshot import DATABASE


def rotate(archive: Archive, current: str, settings: Backup) -> None:
    """Delete the backups that no rule keeps, and then the chunks that no remaining backup uses."""
    names, indexes = archive.names()[::-1], dict(archive.readable_indexes())
    kept = {current} | _kept_by_age(names, settings) | _last_good(indexes)
    for name in set(names) - kept:
        archive.remove_index(name)
    # Nobody knows which chunks a damaged index needs, so none is deleted until that backup has aged out.
    if kept <= indexes.keys():
        archive.chunks.remove_unused({digest for name in kept for digest in indexes[name].chunks})


def _kept_by_age(newest_first: list[str], settings: Backup) -> set[str]:
    """The newest backups, and the last one of each recent hour, day and week that has any."""
    kept = set(newest_first[: settings.keep])
    periods = {"%Y%m%d%H": settings.keep_hourly, "%Y%m%d": settings.keep_daily, "%G%V": settings.keep_weekly}
    for period_format, count in periods.items():
        last_of_period: dict[str, str] = {}
        for name in newest_first:
            last_of_period.setdefault(time_of(name).strftime(period_format), name)
        kept.update(list(last_of_period.values())[:count])
    return kept


def _last_good(newest_first: Mapping[str, Index]) -> set[str]:
    """The last whole backup, and the last with the database or with any other file that the newest one lacks."""
    newest = next(iter(newest_first.values()), None)
    whole = next((name for name, index in newest_first.items() if not index.left_out), None)
    paths = {DATABASE, *(newest.left_out if newest else ())}
    return set(filter(None, [whole, *(last_with(newest_first, path) for path in paths)]))


def last_with(newest_first: Mapping[str, Index], path: str) -> str | None:
    """The name of the newest backup that has data at this path."""
    return next((name for name, index in newest_first.items() if index.has_data_at(path)), None)
