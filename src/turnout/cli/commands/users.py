"""`turnout users`."""

from typing import TYPE_CHECKING, Annotated

import typer

from turnout.cli.options import Json
from turnout.cli.terminal import print_json, print_table, say

if TYPE_CHECKING:
    from turnout.operations.admin.users import NewToken

commands = typer.Typer(help="Give colleagues their own sign-in and role. If you work alone, you need no account.")

DEFAULT_URL = "http://127.0.0.1:7878"
_ROLE = typer.Option("--role", metavar="ROLE", help="viewer, approver, operator or admin.")

NameArg = Annotated[str, typer.Argument(metavar="NAME", help="The user's name, as a step's approvers would give it.")]
WorkflowsOption = Annotated[
    list[str] | None, typer.Option("--workflow", metavar="ID", help="Confine the user to this workflow. Repeatable.")
]
Notify = Annotated[
    str | None, typer.Option(metavar="URL", help="An Apprise URL, or secret:NAME, that reaches this user alone.")
]
Slack = Annotated[str | None, typer.Option(metavar="MEMBER_ID", help="Their Slack member id, such as U024BE7LH.")]
Email = Annotated[str | None, typer.Option(metavar="ADDRESS", help="The e-mail address of their Slack account.")]


@commands.command()
def add(
    name: NameArg,
    role: Annotated[str, _ROLE],
    workflows: WorkflowsOption = None,
    notify: Notify = None,
    slack: Slack = None,
    email: Email = None,
    as_json: Json = False,
) -> None:
    """Add a user, and print their sign-in link."""
    from turnout.cli.session import call

    contacts = {"notify": notify, "slack_id": slack, "email": email}
    _print_token(call("add_user", {"name": name, "role": role, "workflows": workflows or None, **contacts}), as_json)


@commands.command("list")
def list_(as_json: Json = False) -> None:
    """List the users."""
    from turnout.cli.session import call_sync
    from turnout.operations.admin.users import list_users

    result = call_sync(list_users)
    if as_json:
        return print_json(result)
    if not result.users:
        return say("No users. Add one with: turnout users add NAME --role approver")
    rows = [
        [user.name, user.role, ", ".join(user.workflows or ["all"]), user.notify, user.slack_id, user.email]
        for user in result.users
    ]
    return print_table(["User", "Role", "Workflows", "Notify", "Slack", "E-mail"], rows)


@commands.command()
def update(
    name: NameArg,
    role: Annotated[str | None, _ROLE] = None,
    workflows: WorkflowsOption = None,
    all_workflows: Annotated[bool, typer.Option("--all-workflows", help="Let the user see every workflow.")] = False,
    notify: Notify = None,
    slack: Slack = None,
    email: Email = None,
    as_json: Json = False,
) -> None:
    """Change a user's role, workflows or addresses. An empty address, as in --notify "", removes it."""
    from turnout.cli.session import call

    if workflows and all_workflows:
        raise typer.BadParameter("Give --workflow or --all-workflows, not both.")
    given = {"role": role, "notify": notify, "slack_id": slack, "email": email}
    changes: dict[str, object] = {setting: value or None for setting, value in given.items() if value is not None}
    if workflows or all_workflows:
        changes["workflows"] = workflows or None
    if not changes:
        raise typer.BadParameter("Say what to change, as in --role operator.")
    result = call("update_user", {"name": name, **changes})
    print_json(result) if as_json else say(f"Changed {name}.")


@commands.command()
def reset(name: NameArg, as_json: Json = False) -> None:
    """Print a new sign-in link for a user. Their old token and sessions end at once."""
    from turnout.cli.session import call_sync
    from turnout.operations.admin.users import reset_user

    _print_token(call_sync(reset_user, name=name), as_json)


@commands.command()
def remove(name: NameArg, as_json: Json = False) -> None:
    """Remove a user. Their token and sessions end at once."""
    from turnout.cli.session import call_sync
    from turnout.operations.admin.users import remove_user

    result = call_sync(remove_user, name=name)
    print_json(result) if as_json else say(f"Removed {name}.")


def _print_token(user: "NewToken", as_json: bool) -> None:
    from turnout.delivery.links import page_link

    if as_json:
        return print_json(user)
    public_url = page_link("")
    say(f"{public_url or DEFAULT_URL}/#token={user.token}")
    advice = "" if public_url else " If the server has another address, use that, or set TURNOUT_PUBLIC_URL."
    return say(f"Give this link to {user.name} alone. It is shown only once.{advice}", err=True, dim=True)
