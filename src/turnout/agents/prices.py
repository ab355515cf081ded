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
    """One model's prices. It is false if none are known."""

    own: Price | None
    """From the workflow's `budget.prices`."""
    published: PriceCalculation | None

    def __bool__(self) -> bool:
        return bool(self.own or self.published)

    def usd(self, usage: RequestUsage) -> float | None:
        """The cost of a call. None if the price is unknown, or the server did not say what was used."""
        if not usage.input_tokens and not usage.output_tokens:
            return None
        if price := self.own:
            tokens = price.usd(
                fresh_input(usage), usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens
            )
            searches = self._searches_usd(getattr(usage, "web_searches", 0), price)
            return None if searches is None else tokens + searches
        if usage.cost is not None:  # a gateway's own bill
            return float(usage.cost)
        if self.published:
            with suppress(ValueError):  # counts that contradict each other
                return float(self.published.model.calc_price(usage, self.published.provider).total_price)
        return None

    def at_most(self, input_tokens: int, output_tokens: int) -> float:
        """The most that a call can cost. Writing the cache can cost more than plain input."""
        return max(
            self.usd(RequestUsage(input_tokens=input_tokens, output_tokens=output_tokens, cache_write_tokens=written))
            or 0.0
            for written in (0, input_tokens)
        )

    def _searches_usd(self, searches: int, own: Price) -> float | None:
        if not searches or own.web_search is not None:
            return searches * (own.web_search or 0) / 1000
        if not self.published:
            return None
        return float(self.published.model.calc_price(Usage(web_searches=searches), self.published.provider).total_price)


def pricing(model: Model, own: Price | None) -> Pricing:
    """The model's prices: `own` if the workflow gives one, and the published ones otherwise."""
    return Pricing(own, _published(model.model_name, model.base_url, model.system))


def fresh_input(usage: RequestUsage) -> int:
    """The input tokens that were not cached. pydantic-ai's own count includes cached ones, for every provider."""
    return max(usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens, 0)


@cache
def _published(model_name: str, url: str | None, provider: str) -> PriceCalculation | None:
    """The catalogue's entry. The URL is tried first, because one protocol serves many providers."""
    if url:
        with suppress(LookupError):
            return calc_price(Usage(), model_name, provider_api_url=url)
    with suppress(LookupError):
        return calc_price(Usage(), model_name, provider_id=provider)
    return None
