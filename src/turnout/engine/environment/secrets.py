"""Fetching the secrets that a step or a server was granted."""

import asyncio
from collections.abc import Collection, Mapping

from turnout.engine.run import OwnedRun
from turnout.store.credentials import passed_credentials
from turnout.store.masking import Mask
from turnout.workflow.model import SECRET_REFERENCE


async def reveal(run: OwnedRun, names: Collection[str]) -> dict[str, str]:
    """Each secret's value. The run masks it from now on, even if it was changed after the run began."""
    if not names:
        return {}
    values = await asyncio.to_thread(lambda: {name: run.home.secrets.get(name) for name in names})
    run.journal.mask = Mask(values, run.journal.mask)
    return values


def with_secrets(values: Mapping[str, str], secrets: Mapping[str, str]) -> dict[str, str]:
    """The values, with each secret:NAME replaced by that secret."""
    return {key: SECRET_REFERENCE.sub(lambda match: secrets[match[1]], value) for key, value in values.items()}


async def mask_passed_variables(run: OwnedRun, names: Collection[str]) -> None:
    """Mask the credentials among a step's `pass_env` variables, in this run and in whatever is sent or served later."""
    if credentials := passed_credentials(names):
        await asyncio.to_thread(run.home.secrets.record_passed_variables, names)
        run.journal.mask = Mask(credentials, run.journal.mask)
