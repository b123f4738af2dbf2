"""The ranker with and without its order input, on a simulated shop where orders decide taste."""

import tempfile

import numpy as np
from common import show

import tfseqrec
from tfseqrec.data.cases import Cases
from tfseqrec.evaluation.comparison import differences
from tfseqrec.evaluation.metrics import gains
from tfseqrec.ranking.settings import GROUPS
from tfseqrec.simulation.shop import simulate_shop


def ranks(model, cases):
    ids, found = cases.log.item_ids, np.full(len(cases), np.inf)
    for batch in cases.batches(ids, 128):
        views, orders = ([ids[row[row >= 0][::-1]] for row in rows] for rows in batch[1:3])
        answers = model.recommend(views, orders=orders)
        for case, answer, target in zip(batch.cases, answers, ids[batch.targets], strict=True):
            if target in answer.item_ids:
                found[case] = answer.item_ids.index(target) + 1
    return found


def main():
    with tempfile.TemporaryDirectory() as folder:
        files = simulate_shop(
            folder, events=200_000, items=1_500, users=5_000, order_taste=1, seed=1
        )
        # Half of all carts are bought, so as views they would give the orders away.
        log = tfseqrec.load(*files, view_events="view")
    is_test = log.age < 0.1
    cases, found = Cases.among(log, is_test, "view"), []
    # The default, given all groups, would choose these two for itself in one arm alone.
    groups = [group for group in GROUPS if group not in ("linear", "spans")]
    for inputs in ([group for group in groups if group != "orders"], groups):
        model = tfseqrec.fit(
            log.where(~is_test), log.where(is_test), ranker_inputs=inputs, epochs=4
        )
        found.append(ranks(model, cases))
        figures = {name: gains(found[-1], name).mean() for name in ("hit_rate@20", "mrr@20")}
        show("with orders" if "orders" in inputs else "without", {"cases": len(cases), **figures})
    show("what orders add", differences(*found, cases.sequence))


if __name__ == "__main__":
    main()
