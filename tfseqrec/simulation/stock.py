"""The simulated shop's items: their attributes, their popularity and what goes with what."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_RANGE = {
    "Tops": ("T-shirt", "Shirt", "Blouse", "Sweater", "Hoodie"),
    "Bottoms": ("Jeans", "Trousers", "Shorts", "Skirt", "Leggings"),
    "Outerwear": ("Coat", "Jacket", "Parka", "Blazer", "Raincoat"),
    "Dresses": ("Sundress", "Gown", "Tunic", "Jumpsuit", "Wrap dress"),
    "Shoes": ("Sneakers", "Boots", "Sandals", "Loafers", "Heels"),
    "Accessories": ("Scarf", "Hat", "Belt", "Gloves", "Bag"),
}
_KINDS = [kind for kinds in _RANGE.values() for kind in kinds]
_KINDS_PER_CATEGORY = len(_KINDS) // len(_RANGE)
_STYLES = ("Classic", "Sporty", "Vintage", "Formal", "Casual", "Festive")
_SIZES = ("M", "S", "L", "XL", "XS")
_COLOURS = ("Black", "Blue", "White", "Grey", "Green", "Red", "Beige", "Brown", "Pink", "Yellow")
_MATERIALS = ("Cotton", "Polyester", "Wool", "Viscose", "Leather", "Linen", "Silk")
_CONDITIONS = ("Good", "Very good", "Fair", "New")
_DEFECTS = ("Pilling", "Stain", "Faded", "Hole")
_SYLLABLES = [first + second for first in "vlmnrtkbds" for second in "aeio"]

_RELATED_ITEMS = 4
_ITEMS_PER_BRAND = 40
_MOST_BRANDS = 20_000


class Shelves:
    """Items grouped by a key, to draw one from a group in proportion to its appeal."""

    def __init__(self, keys: np.ndarray, appeal: np.ndarray) -> None:
        self._items = np.argsort(keys, kind="stable")
        self._cumulative = np.concatenate([[0], np.cumsum(appeal[self._items])])
        self._first = np.searchsorted(keys[self._items], keys, "left")
        self._end = np.searchsorted(keys[self._items], keys, "right")

    def beside(self, items: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """For each of `items`, an item of the same group."""
        first, end = self._first[items], self._end[items]
        point = random.uniform(self._cumulative[first], self._cumulative[end])
        return self._items[np.clip(np.searchsorted(self._cumulative, point) - 1, first, end - 1)]


class Stock:
    """Items numbered from 0.

    Attributes:
        table: What items.csv holds, with some values withheld.
        buy_rate: `[items]` the chance that a view leads to a cart.
        related: `[items, related]` what people tend to view next, the likeliest first.
        anywhere, by_category, by_style, by_brand, by_brand_and_size: Ways to draw items.
    """

    def __init__(self, items: int, random: np.random.Generator) -> None:
        self._items, self._random = items, random
        brands = int(np.clip(items // _ITEMS_PER_BRAND, 4, _MOST_BRANDS))
        brand, size = self._skewed(brands, 0.5), self._skewed(len(_SIZES), 0.5)
        elsewhere = random.integers(len(_RANGE), size=items)
        category = np.where(random.random(items) < 0.8, brand % len(_RANGE), elsewhere)
        kind = category * _KINDS_PER_CATEGORY + self._skewed(_KINDS_PER_CATEGORY, 0.3)
        style = random.integers(np.clip(items // 1000, 1, len(_STYLES)), size=items)

        appeal = random.lognormal(0, 1.1, items)
        self.anywhere = Shelves(np.zeros(items, int), appeal)
        self.by_category = Shelves(category, appeal)
        self.by_style = Shelves(kind * len(_STYLES) + style, appeal)
        self.by_brand = Shelves(brand, appeal)
        self.by_brand_and_size = Shelves(brand * len(_SIZES) + size, appeal)
        self.related = self.by_style.beside(
            np.arange(items)[:, None].repeat(_RELATED_ITEMS, axis=1), random
        )
        self.buy_rate = random.beta(3, 22, items)

        list_price = random.lognormal(3.6, 0.5, brands)[brand] * random.lognormal(0, 0.3, items)
        colour = _words(_COLOURS, self._skewed(len(_COLOURS), 0.7))
        brand_name = _words([_brand_name(number) for number in range(brands)], brand)
        kind_name, size_name = _words(_KINDS, kind), _words(_SIZES, size)
        self.table = pa.table(
            {
                "item_id": numbered("i", np.arange(items)),
                "name": _joined(brand_name, colour, kind_name, size_name),
                "category": _words(list(_RANGE), category),
                "subcategory": kind_name,
                "subsubcategory": _joined(_words(_STYLES, style), kind_name),
                "price": (list_price * random.uniform(0.2, 0.6, items)).round(2),
                "estimate_bid": (self.buy_rate * random.lognormal(0, 0.2, items)).round(3),
                "condition": self._some(self._any_of(_CONDITIONS), 0.98),
                "colour": self._some(colour, 0.97),
                "brand": self._some(brand_name, 0.97),
                "size": self._some(size_name, 0.97),
                "material": self._some(self._any_of(_MATERIALS), 0.8),
                "defect": self._some(self._any_of(_DEFECTS), 0.15),
                "original_price": self._some(pa.array(list_price.round(2)), 0.7),
            }
        )

    def _skewed(self, choices: int, power: float) -> np.ndarray:
        weights = np.arange(1, choices + 1) ** -power
        return self._random.choice(choices, self._items, p=weights / weights.sum())

    def _any_of(self, words: tuple[str, ...]) -> pa.Array:
        return _words(words, self._skewed(len(words), 0.7))

    def _some(self, values: pa.Array, share: float) -> pa.Array:
        return pc.if_else(self._random.random(self._items) < share, values, None)


def numbered(prefix: str, numbers: np.ndarray) -> pa.Array:
    """Ids such as "i1" for 0; a negative number gives null."""
    text = pa.array(numbers + 1, mask=numbers < 0).cast(pa.string())
    return pc.binary_join_element_wise(prefix, text, "")


def _words(words: list[str] | tuple[str, ...], choices: np.ndarray) -> pa.Array:
    return pa.array(words).take(choices)


def _joined(*parts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, " ")


def _brand_name(number: int) -> str:
    """A made-up word. A prime multiplier scatters the numbers and keeps them distinct."""
    digits = np.unravel_index(number * 7919 % len(_SYLLABLES) ** 3, [len(_SYLLABLES)] * 3)
    return "".join(_SYLLABLES[digit] for digit in digits).title()
