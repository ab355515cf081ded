"""Masks secrets in a model's response without corrupting what the provider needs to be sent back."""

from typing import Any

from turnout.store.masking import Mask

_OPAQUE_KEYS = {"id", "tool_call_id", "provider_response_id", "model_name", "provider_name", "kind", "part_kind"}
_OPAQUE_KEYS |= {"signature", "thought_signature", "encrypted_content", "encrypted_index"}
"""The provider makes these values, and refuses them if they are altered. A short secret can occur in one by chance."""


def masked_response(response: dict[str, Any], mask: Mask) -> dict[str, Any]:
    """A pydantic-ai ModelResponse, as JSON, with every secret hidden."""
    masked: dict[str, Any] = _masked(response, mask)
    for original, part in zip(response["parts"], masked["parts"], strict=True):
        # A signature covers the thinking's exact text. Without one, the thinking is sent back as ordinary text.
        if part["part_kind"] == "thinking" and part.get("content") != original.get("content"):
            part.pop("signature", None)
    return masked


def _masked(value: Any, mask: Mask) -> Any:
    if isinstance(value, list):
        return [_masked(entry, mask) for entry in value]
    if not isinstance(value, dict):
        return mask(value)
    # A tool call's arguments are the model's own words, whatever their keys are.
    return {
        key: entry if key in _OPAQUE_KEYS else mask(entry) if key == "args" else _masked(entry, mask)
        for key, entry in value.items()
    }
