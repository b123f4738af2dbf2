"""What simulated visitors do. All the sessions of a period advance together, a view at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tfseqrec.simulation.settings import SimulationSettings
from tfseqrec.simulation.stock import Stock, numbered

EVENT_TYPES = ("view", "cart", "purchase")
_PURCHASE = EVENT_TYPES.index("purchase")

_START = np.datetime64("2025-01-01T00:00:00")
_MEAN_VIEWS, _MOST_VIEWS = 6, 40
_SECONDS_BETWEEN_EVENTS = (5, 60)
_LONGEST_SESSION = _MOST_VIEWS * len(EVENT_TYPES) * _SECONDS_BETWEEN_EVENTS[1]
_MOST_EVENTS_AT_ONCE, _FEWEST_EVENTS_AT_ONCE = 400_000, 50
_REMEMBERED_ORDERS = 2

# Chances of each way to the next item, for a visitor who is not following a past order.
_REVISIT, _RELATED, _SAME_STYLE, _SAME_CATEGORY, _ANYTHING = 0.12, 0.5, 0.26, 0.08, 0.04
# At an `order_taste` of 1, past orders choose every first view and this share of the later ones.
_TASTE_AFTER_FIRST_VIEW = 0.5
_CARTS_BOUGHT = 0.5


class Visitors:
    """The shop's users, who remember their newest orders from one period to the next."""

    def __init__(
        self, stock: Stock, settings: SimulationSettings, random: np.random.Generator
    ) -> None:
        self._stock, self._settings, self._random = stock, settings, random
        users = settings.users or int(np.clip(settings.events // 50, 5, 2_000_000))
        self._activity = random.normal(0, 0.8, users)
        # [users + 1, remembered], newest first, -1 for none. The last row is for user -1.
        self._orders = np.full((users + 1, _REMEMBERED_ORDERS), -1, np.int32)
        self._sessions_so_far = 0

    def periods(self) -> Iterator[pa.Table]:
        """The log in time order, in tables of bounded size."""
        events, days = self._settings.events, self._settings.days
        count = max(min(days, events // _FEWEST_EVENTS_AT_ONCE), -(-events // _MOST_EVENTS_AT_ONCE))
        seconds = max(days * 86_400 // count, _LONGEST_SESSION)
        for period in range(count):
            share = events * (period + 1) // count - events * period // count
            yield self._period(share, period * seconds, seconds)

    def _period(self, events: int, start: int, seconds: int) -> pa.Table:
        """A user has at most one session in a period, so no order is felt before its time."""
        random = self._random
        lengths = np.minimum(random.geometric(1 / _MEAN_VIEWS, events), _MOST_VIEWS)
        lengths = lengths[: np.searchsorted(np.cumsum(lengths), events) + 1]
        users = self._arrivals(len(lengths))
        views = self._views(users, lengths)

        session, step = np.nonzero(views >= 0)
        item = views[session, step]
        carted = random.random(len(item)) < self._stock.buy_rate[item]
        rows = 1 + carted + (carted & (random.random(len(item)) < _CARTS_BOUGHT))
        view = np.repeat(np.arange(len(item)), rows)[:events]
        session, item, kind = session[view], item[view], np.arange(events) - _firsts(view)

        elapsed = np.cumsum(random.integers(*_SECONDS_BETWEEN_EVENTS, events))
        elapsed -= elapsed[_firsts(session)]
        duration = elapsed[np.cumsum(np.bincount(session)) - 1]
        begins = random.integers(seconds - duration)
        time = start + begins[session] + elapsed
        self._remember(users[session][kind == _PURCHASE], item[kind == _PURCHASE])

        number = self._sessions_so_far + np.argsort(np.argsort(begins, kind="stable"))
        self._sessions_so_far += len(begins)
        return pa.table(
            {
                "user_id": numbered("u", users[session]),
                "session_id": numbered("s", number[session]),
                "item_id": numbered("i", item),
                "timestamp": _START + time,
                "event_type": pa.array(EVENT_TYPES).take(kind),
            }
        ).take(np.argsort(time, kind="stable"))

    def _arrivals(self, sessions: int) -> np.ndarray:
        """`[sessions]` distinct users, the active ones more often, or -1."""
        known = np.flatnonzero(self._random.random(sessions) >= self._settings.anonymous_share)
        known = known[: len(self._activity)]
        eagerness = self._activity + self._random.gumbel(size=len(self._activity))
        chosen = np.sort(np.argpartition(-eagerness, len(known) - 1)[: len(known)])
        users = np.full(sessions, -1)
        users[known] = self._random.permutation(chosen)
        return users

    def _views(self, users: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """`[sessions, steps]` items, filled up with -1."""
        random, stock = self._random, self._stock
        orders = self._orders[users]
        remembered = np.maximum((orders >= 0).sum(axis=1), 1)
        inspiration = orders[np.arange(len(users)), random.integers(remembered)]
        views = np.full((len(users), lengths.max()), -1, np.int32)
        for step in range(views.shape[1]):
            active = np.flatnonzero(lengths > step)
            taste = self._settings.order_taste * (_TASTE_AFTER_FIRST_VIEW if step else 1)
            inspired = (inspiration[active] >= 0) & (random.random(len(active)) < taste)
            followers, browsers = active[inspired], active[~inspired]
            views[browsers, step] = self._browse(views[browsers, :step])
            views[followers, step] = np.where(
                random.random(len(followers)) < 0.6,
                stock.by_brand_and_size.beside(inspiration[followers], random),
                stock.by_brand.beside(inspiration[followers], random),
            )
        return views

    def _browse(self, seen: np.ndarray) -> np.ndarray:
        """`[sessions]` next items, after the views `seen` `[sessions, steps]`."""
        random, stock = self._random, self._stock
        sessions, steps = seen.shape
        if not steps:
            return stock.anywhere.beside(np.zeros(sessions, int), random)
        last = seen[:, -1]
        chances = (_REVISIT, _RELATED, _SAME_STYLE, _SAME_CATEGORY, _ANYTHING)
        way = random.choice(len(chances), sessions, p=chances)
        earlier = seen[np.arange(sessions), random.integers(max(steps - 1, 1), size=sessions)]
        rank = (random.geometric(0.45, sessions) - 1) % stock.related.shape[1]
        following = np.where(way == 0, earlier, stock.related[last, rank])
        for number, shelves in enumerate((stock.by_style, stock.by_category, stock.anywhere), 2):
            following[way == number] = shelves.beside(last[way == number], random)
        return following

    def _remember(self, users: np.ndarray, items: np.ndarray) -> None:
        """Records orders that are grouped by session and in time order within each."""
        users, items = users[users >= 0], items[users >= 0]
        while len(users):
            oldest = np.diff(users, prepend=-1) != 0
            buyers = users[oldest]
            self._orders[buyers] = np.column_stack([items[oldest], self._orders[buyers, :-1]])
            users, items = users[~oldest], items[~oldest]


def _firsts(groups: np.ndarray) -> np.ndarray:
    """For each entry of the sorted `groups`, the index of the first that equals it."""
    return np.searchsorted(groups, groups)
