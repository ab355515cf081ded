from support.editing import Editor
from support.site import agent, save


def test_reverts_are_marked_and_a_damaged_entry_hides_no_other(site):
    flow = site.workflow([agent("a"), agent("b")])
    editor = Editor(site, flow)
    first, second = (editor.update_message_sequence_step(existing_step_id=each, title="New").change_id for each in "ab")
    undo = editor.revert_change(change_id=first).change_id
    assert editor.get_changelog(before_change_id=second).reverted_by == {first: undo}
    redo = editor.revert_change(change_id=undo).change_id

    save(flow / f"planning/changelog/{second}.json", "<<<<<<< HEAD\n{}")
    changelog = editor.get_changelog()
    assert changelog.reverted_by == {undo: redo}
    assert [entry.change_id for entry in changelog.entries] == [first, undo, redo]
    assert list(changelog.unreadable) == [second]
