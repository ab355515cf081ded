"""Finds the explanation in the body of a provider's error."""


def provider_message(body: object) -> str:
    """The error's message. A gateway such as OpenRouter says only "Provider returned error", and quotes the reason."""
    error = body.get("error", body) if isinstance(body, dict) else body
    if not isinstance(error, dict):
        return str(error)
    message, metadata = str(error.get("message", error)), error.get("metadata")
    quoted = metadata and isinstance(metadata, dict) and (metadata.get("raw") or metadata.get("reasons"))
    return f"{message}: {' '.join(str(quoted).split())}" if quoted else message
