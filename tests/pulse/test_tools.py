"""The tools with which Pulse's agents read runs."""

from support.model import call
from support.pulse import broken_sum
from support.site import agent


def test_a_compact_log_has_each_traceback_once(site):
    broken_sum(site)
    run_id = site.api.runs().runs[0].run_id
    full, compact = (repr(site.api.call("get_logs", run_id=run_id, compact=each)) for each in (False, True))
    assert (full.count("Traceback") > 1, compact.count("Traceback")) == (True, 1)


def test_a_recursive_listing_reaches_every_file_and_follows_no_link(site, model):
    flow = site.workflow([agent("look")], files={"db/a/b/deep.txt": "", "db/top.txt": "", "private/key.txt": ""})
    (flow / "db/link").symlink_to(flow / "private")
    model.says(call("list_files", path=str(flow / "db"), recursive=True))
    site.api.run(flow)
    listed = model.requests[1].last.splitlines()
    assert {"a/", "a/b/", "a/b/deep.txt", "link", "top.txt"} <= set(listed)
    assert not any("key.txt" in name for name in listed)
