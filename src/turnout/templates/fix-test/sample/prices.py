"""A sample project with one bug."""


def total(cents: int, quantity: int) -> int:
    """The price of an order. Ten or more items get a tenth off."""
    gross = cents * quantity
    return gross - gross // 10 if quantity > 10 else gross
