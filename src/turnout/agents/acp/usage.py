"""How a coding agent's turn ended, and the tokens that it reports for it."""

from pydantic import AliasChoices, AliasPath, BaseModel, Field, NonNegativeInt

from turnout.workflow.manifest import Price


class TurnUsage(BaseModel):
    """The protocol has not settled these fields, so the SDK drops them. Agents send them in two spellings."""

    input: NonNegativeInt = Field(0, validation_alias=AliasChoices("inputTokens", "input_tokens"))
    output: NonNegativeInt = Field(0, validation_alias=AliasChoices("outputTokens", "output_tokens"))
    cache_read: NonNegativeInt | None = Field(None, validation_alias="cachedReadTokens")
    cache_write: NonNegativeInt | None = Field(None, validation_alias="cachedWriteTokens")
    total: NonNegativeInt | None = Field(None, validation_alias="totalTokens")

    @property
    def fresh_input(self) -> int:
        """Some agents count cached tokens as part of the input, which their total shows."""
        cached = (self.cache_read or 0) + (self.cache_write or 0)
        return max(self.input - cached, 0) if self.total == self.input + self.output else self.input

    def usd(self, price: Price | None) -> float | None:
        """The cost at the workflow's own price. None if there is no price, or no tokens were reported."""
        if not (price and (self.input or self.output)):
            return None
        return price.usd(self.fresh_input, self.cache_read or 0, self.cache_write or 0, self.output)


class TurnResult(BaseModel):
    """The answer to session/prompt."""

    stop_reason: str = Field(validation_alias="stopReason")
    usage: TurnUsage | None = Field(
        None, validation_alias=AliasChoices("usage", AliasPath("_meta", "quota", "token_count"))
    )
