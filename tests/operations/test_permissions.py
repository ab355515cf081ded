import asyncio

import pytest

from turnout import Refusal
from turnout.cluster import caller_runner
from turnout.operations.context import Context
from turnout.operations.principal import Permission, Principal
from turnout.operations.registry import all_operations
from turnout.store.home import Home


def refusals(site, principal_for):
    """The code with which each operation refuses a call that has a stray argument, so that none does anything."""
    home, codes = Home(site.home), {}

    async def call_all():
        for name, operation in all_operations().items():
            with pytest.raises(Refusal) as caught:
                await operation.call(Context(home, principal_for(operation), caller_runner(home)), {"stray": 1})
            codes[name] = caught.value.code

    asyncio.run(call_all())
    return codes


def person(*permissions):
    return Principal("ada", frozenset(permissions), is_person=True)


def test_every_operation_refuses_a_caller_who_has_all_permissions_but_its_own(site):
    codes = refusals(site, lambda operation: person(*set(Permission) - {operation.permission}))
    assert set(codes.values()) == {"forbidden"}


def test_every_operation_admits_a_caller_who_has_its_permission_alone(site):
    assert set(refusals(site, lambda operation: person(operation.permission)).values()) == {"invalid-arguments"}


def test_a_reader_can_call_nothing_that_has_an_effect(site):
    codes = refusals(site, lambda _: person(Permission.READ))
    assert {all_operations()[name].effect for name, code in codes.items() if code != "forbidden"} == {"read"}


def test_an_agent_can_call_nothing_that_is_a_persons_act(site):
    codes = refusals(site, lambda _: Principal.agent("model"))
    assert {codes[name] for name, each in all_operations().items() if each.effect == "decide"} == {"persons-act"}
