"""The sample project's tests. One of them fails."""

import unittest

from prices import total


class Totals(unittest.TestCase):
    def test_nine_items_cost_the_full_price(self):
        assert total(100, 9) == 900

    def test_ten_items_get_the_discount(self):
        assert total(100, 10) == 900
