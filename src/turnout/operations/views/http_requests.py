"""The operation that shows one recorded HTTP request."""

from typing import Annotated

from pydantic import Field

from turnout.operations.context import Context
from turnout.operations.registry import operation
from turnout.reports.http import RequestDetails, request_details


@operation("read")
def get_http_request(
    ctx: Context,
    run_id: str,
    visit: Annotated[int, Field(ge=0, lt=2**31, description="The visit's number in get_logs.")],
    number: Annotated[int, Field(ge=0, lt=2**31, description="The request's number in that visit.")],
) -> RequestDetails:
    """The headers and bodies of one HTTP request that a script made, with credentials redacted."""
    return request_details(ctx.home.db, ctx.run(run_id)["id"], visit, number)
