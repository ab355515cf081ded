"""What a model charges: the workflow's own price, or the one in the genai-prices catalogue, which is never updated."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from genai_prices import Usage, calc_price
from genai_prices.types import PriceCalculation
from pydantic_ai.models import Model
from pydantic_ai.usage import RequestUsage

from turnout.workflow.manifest import Price


@dataclass(frozen=True)
class Pricing:
    own: Price | None
    published: PriceCalculation | None

    def __bool__(self) -> bool:
        return bool(self.own or self.published)

    def usd(self, usage: RequestUsage) -> float | None:
        """None where the price is unknown, or the server did not say what was used."""
        if not usage.input_tokens and not usage.output_tokens:
            return None
        if price := self.own:
            millionths = (
                fresh_input(usage) * price.input
                + usage.cache_read_tokens * (price.input if price.cache_read is None else price.cache_read)
                + usage.cache_write_tokens * (price.input if price.cache_write is None else price.cache_write)
                + usage.output_tokens * price.output
            )
            return millionths / 1e6
        if usage.cost is not None:  # a gateway's own bill
            return float(usage.cost)
        if self.published:
            with suppress(ValueError):  # counts that contradict each other
                return float(self.published.model.calc_price(usage, self.published.provider).total_price)
        return None

    def at_most(self, input_tokens: int, output_tokens: int) -> float:
        """Writing the cache can cost more than plain input."""
        return max(
            self.usd(RequestUsage(input_tokens=input_tokens, output_tokens=output_tokens, cache_write_tokens=written))
            or 0.0
            for written in (0, input_tokens)
        )


def pricing(model: Model, own: Price | None) -> Pricing:
    return Pricing(own, None if own else _published(model.model_name, model.base_url, model.system))


def fresh_input(usage: RequestUsage) -> int:
    """pydantic-ai's input count includes cached tokens, whichever way the provider counts."""
    return max(usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens, 0)


@cache
def _published(model_name: str, url: str | None, provider: str) -> PriceCalculation | None:
    """The address comes first, because one wire format serves many providers."""
    if url:
        with suppress(LookupError):
            return calc_price(Usage(), model_name, provider_api_url=url)
    with suppress(LookupError):
        return calc_price(Usage(), model_name, provider_id=provider)
    return None
