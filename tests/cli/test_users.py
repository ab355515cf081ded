"""`turnout users`."""

import pytest

from turnout.errors import Refusal


def test_a_user_is_added_changed_reset_and_removed(site, monkeypatch):
    monkeypatch.setenv("TURNOUT_PUBLIC_URL", "https://turnout.example.com/")
    site.workflow([], "team/replies", manifest={"id": "replies"})  # which Turnout has not seen yet
    added = site.json(
        "users", "add", "ann", "--role", "approver", "--workflow", "replies", "--notify", "mailto://a:pw@b"
    )
    assert (added["name"], added["role"], added["workflows"]) == ("ann", "approver", ["replies"])
    site.cli("users", "update", "ann", "--role", "operator", "--all-workflows", "--slack", "U024BE7LH")
    assert site.cli("users", "list").stdout.splitlines()[1].split() == [
        "ann",
        "operator",
        "all",
        "mailto://...",
        "U024BE7LH",
    ]
    link = site.cli("users", "reset", "ann").stdout
    assert link.startswith("https://turnout.example.com/#token=user_")
    assert added["token"] not in link
    assert site.json("users", "remove", "ann") == {"users": []}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"name": "Ann"}, "duplicate-id"),
        ({"email": "ANN@example.com"}, "duplicate-id"),
        ({"name": "pulse"}, "invalid-arguments"),
        ({"name": "two words"}, "invalid-arguments"),
        ({"role": "boss"}, "invalid-arguments"),
        ({"slack_id": "@bob"}, "invalid-arguments"),
        ({"notify": "bob@example.com"}, "invalid-arguments"),
        ({"workflows": []}, "invalid-arguments"),
        ({"workflows": ["nowhere"]}, "no-workflow"),
    ],
)
def test_a_mistake_adds_nobody(site, arguments, code):
    site.api.call("add_user", name="ann", role="viewer", email="ann@example.com")
    with pytest.raises(Refusal) as caught:
        site.api.call("add_user", **{"name": "bob", "role": "viewer"} | arguments)
    assert caught.value.code == code
    assert [user.name for user in site.api.call("list_users").users] == ["ann"]
