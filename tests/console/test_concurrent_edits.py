"""A previewed edit is confirmed a second time only if someone else's edit changes its effect."""

from playwright.sync_api import expect

from support.canvas import Canvas
from support.plans import work


def test_delete_reconnect_and_undo_go_through_after_an_edit_to_another_step(console):
    canvas = Canvas(console, [work("a"), work("b"), work("c"), work("d")])
    dialog = canvas.dialog

    def meanwhile(step_id, **changes):
        arguments = {"workflow": canvas.workflow, "existing_step_id": step_id, "reason": "Meanwhile"}
        console.server.call("update_regular_step", **arguments, **changes)

    canvas.open("b")
    canvas.press("Delete this step")
    expect(dialog).to_contain_text("a will lead to c")
    meanwhile("d", description="One.")
    canvas.submit("Delete")
    assert canvas.flow() == {"a": "c", "c": "d", "d": "end"}
    canvas.press("Undo")
    expect(dialog).to_contain_text("a will lead to b")
    meanwhile("d", description="Two.")
    canvas.submit("Undo")
    expect(canvas.node("b")).to_be_attached()
    console.press(canvas.page.get_by_role("button", name="Reconnect a", exact=True))
    dialog.get_by_label("It should lead to").select_option("c")
    expect(dialog).to_contain_text("a will lead to c")
    meanwhile("d", description="Three.")
    canvas.submit("Reconnect")
    assert (canvas.flow()["a"], canvas.flow()["b"], canvas.saved("d")["description"]) == ("c", "c", "Three.")

    canvas.open("c")
    canvas.press("Delete this step")
    expect(dialog).to_contain_text("a will lead to d")
    meanwhile("c", next_step_id="end")
    dialog.get_by_role("button", name="Delete").click()
    expect(dialog).to_contain_text("The workflow changed a moment ago")
    expect(dialog).to_contain_text("a will lead to the end of the run")
    assert "c" in canvas.flow()
    canvas.submit("Delete")
    assert canvas.flow()["a"] == "end"
