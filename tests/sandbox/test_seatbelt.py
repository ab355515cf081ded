"""Only the command is checked here. No test runs sandbox-exec."""

from pathlib import Path

from turnout.sandbox.policy import Policy
from turnout.sandbox.seatbelt import sandboxed_command


def test_a_path_never_becomes_part_of_the_profile():
    path = Path('/w/")) (allow default) ("')
    *options, profile, separator, program = sandboxed_command(["ls"], Policy(write=(path,)))
    assert (separator, program) == ("--", "ls")
    assert "allow default" not in profile
    assert any(option.endswith(f"={path}") for option in options)


def test_denials_come_last_and_the_network_is_optional():
    rules = sandboxed_command(["ls"], Policy(write=(Path("/w"),), hidden=(Path("/w/keys"),), network=False))[
        -3
    ].splitlines()
    assert [rule.split()[0] for rule in rules[-4:]] == ["(allow", "(deny", "(deny", "(deny"]
    assert not any("remote ip" in rule for rule in rules)
    assert "remote ip" in sandboxed_command(["ls"], Policy())[-3]
