"""Stage one of an answer: the best eligible items by the tower's score."""

from typing import NamedTuple

import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.retrieval.retriever import Retriever, Taste
from tfseqrec.retrieval.settings import RECENT
from tfseqrec.servable.index import WIDE, Index
from tfseqrec.servable.rules import Attributes, Rules
from tfseqrec.servable.stock import Stock
from tfseqrec.tensors import MASKED, ascending, count, fitted, is_among, picked, standalone

# Larger than any difference between two scores, and small enough to keep their order.
_PRECEDENCE = 1024.0


class Scored(NamedTuple):
    items: tf.Tensor  # [batch, n], -1 for padding
    scores: tf.Tensor  # [batch, n], MASKED for padding

    def best(self, n: int | tf.Tensor, by: tf.Tensor | None = None) -> "Scored":
        """The `n` highest by `by`, or else by score, in that order. There must be `n` columns."""
        columns = tf.math.top_k(self.scores if by is None else by, n).indices
        return Scored(picked(self.items, columns), picked(self.scores, columns))

    def only(self, keep: tf.Tensor) -> "Scored":
        return Scored(tf.where(keep, self.items, NO_ITEM), tf.where(keep, self.scores, MASKED))

    def followed_by(self, other: "Scored") -> "Scored":
        return Scored(*(tf.concat(pair, 1) for pair in zip(self, other, strict=True)))


class Wanted(NamedTuple):
    """What one search is for. Every tensor has a row for each history."""

    taste: Taste
    rules: Rules
    guests: tf.Tensor  # [batch, any] items that get a place in the head whatever their score


class Candidates(tf.Module):
    """Searches the index, and searches again, harder, for each row that its rules left short.

    A result is a head of `size` items for the ranker, and then a tail: those of the best k under
    the cap that the head lacks. Each part is best first, and may hold padding.
    """

    def __init__(self, retriever: Retriever, index: Index, attributes: Attributes) -> None:
        super().__init__()
        self._retriever, self._index, self._attributes = retriever, index, attributes
        self.stock = index.stock or Stock(retriever)

    def search(self, wanted: Wanted, size: int) -> Scored:
        taste, rules = wanted.taste, wanted.rules
        reach = self._needed(rules, size) + count(rules.excluded != NO_ITEM)
        if (asked := rules.narrowing) is not None:
            reach = tf.where(asked.by_attributes() | (asked.cap > 0), 4 * reach, reach)
        reach = tf.minimum(reach, self._index.widest)
        n = _largest(reach)
        fetched = self._or_popular(taste, self._index.search(self._index.queries(taste), n), n)
        # A row keeps only what it would have fetched alone, so that others cannot change it.
        fetched = tf.where(tf.range(n) < reach[:, None], fetched, NO_ITEM)
        width = _largest(rules.k)
        found, enough = self.among(fetched, wanted, size, width)
        return self._made_up(found, tf.where(~enough)[:, 0], wanted, size, width)

    def among(
        self, fetched: tf.Tensor, wanted: Wanted, size: int, width: int | tf.Tensor
    ) -> tuple[Scored, tf.Tensor]:
        """The head, and a tail of `width`, from `fetched` `[batch, n]`; and if that was enough."""
        taste, rules = wanted.taste, wanted.rules
        filler = tf.fill([tf.shape(fetched)[0], size + width], NO_ITEM)
        items = self.stock.only(tf.concat([fetched, taste.recent, wanted.guests, filler], 1))
        items, origin = ascending(items)
        is_first = items != tf.pad(items, [[0, 0], [1, 0]], constant_values=NO_ITEM)[:, :-1]
        eligible = is_first & self._attributes.allow(items, rules)
        pool = Scored(items, self._retriever.scores(taste, items)).only(eligible)
        was_fetched = eligible & (origin < tf.shape(fetched)[1])
        enough = count(was_fetched) >= self._needed(rules, size)

        is_guest = is_among(pool.items, wanted.guests)
        head = pool.best(size, pool.scores + _PRECEDENCE * tf.cast(is_guest, tf.float32)).best(size)
        if rules.narrowing is not None:
            order = tf.math.top_k(pool.scores, tf.shape(items)[1]).indices
            pool = Scored(picked(pool.items, order), picked(pool.scores, order))
            within = self._attributes.within_cap(pool.items, rules.narrowing)
            enough &= count(within & picked(was_fetched, order)) >= rules.k
            pool = pool.only(within)
        tail = pool.best(width)
        tail = tail.only(~is_among(tail.items, head.items))
        return head.followed_by(tail), enough | self._is_all(fetched)

    def _made_up(
        self, found: Scored, short: tf.Tensor, wanted: Wanted, size: int, width: tf.Tensor
    ) -> Scored:
        """Replaces the `short` rows: from a wide search if that is enough, or else from all."""

        def attempt(done: tf.Tensor, wide: tf.Tensor, found: Scored) -> tuple[object, ...]:
            row = short[done, None]
            own = tf.nest.map_structure(lambda t: t if t is None else tf.gather(t, row), wanted)
            if own.rules.narrowing is not None:
                wide &= ~own.rules.narrowing.has_allow_list[0]
            fetched = tf.cond(
                wide, lambda: self._wide(own.taste), lambda: self._eligible(own.rules)
            )
            better, enough = self.among(fetched, own, size, width)
            settled = enough[0] | ~wide
            found = tf.nest.map_structure(
                lambda old, new: tf.tensor_scatter_nd_update(old, row[None], new), found, better
            )
            return done + tf.cast(settled, tf.int32), settled, found

        free = tf.TensorShape([None, None])

        # A loop in the main graph would slow down every op there, even if it never ran.
        @standalone
        def loop() -> Scored:
            return tf.while_loop(
                lambda done, wide, found: done < tf.size(short),
                attempt,
                (0, True, found),
                shape_invariants=(tf.TensorShape([]), tf.TensorShape([]), Scored(free, free)),
            )[2]

        return loop()

    def _wide(self, taste: Taste) -> tf.Tensor:
        return self._or_popular(taste, self._index.search_wide(self._index.queries(taste)), WIDE)

    def _eligible(self, rules: Rules) -> tf.Tensor:
        """`[1, n]` every item that the rules of one row allow."""
        items = self.stock.items()[None]
        if (asked := rules.narrowing) is not None:
            items = tf.cond(asked.has_allow_list[0], lambda: asked.allowed, lambda: items)
        return tf.boolean_mask(items[0], self._attributes.allow(items, rules)[0])[None]

    def _or_popular(self, taste: Taste, fetched: tf.Tensor, n: int | tf.Tensor) -> tf.Tensor:
        popular = fitted(self.stock.popular.whole()[None, :n], n)
        return tf.where(taste.is_cold[:, None], popular, fetched)

    def _is_all(self, fetched: tf.Tensor) -> tf.Tensor:
        return count(fetched != NO_ITEM) >= self.stock.count

    def _needed(self, rules: Rules, size: int) -> tf.Tensor:
        # A bonus can push each recent item out of the place where the index found it.
        return tf.maximum(rules.k, size) + RECENT


def _largest(values: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.reduce_max(values), 1)
