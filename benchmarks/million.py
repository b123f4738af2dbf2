"""A simulated shop of a million items, beside TFRS's retrieval layers behind the same server.

python benchmarks/million.py --folder runs/million

The first call trains and exports into --folder. Later calls only time what is there.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import tensorflow as tf
from calling import latency, request, server
from common import histories_of, show
from tensorflow_serving.apis.predict_pb2 import PredictResponse

import tfseqrec
from tfseqrec.baselines.simple import item_counts
from tfseqrec.data.packing import Steps
from tfseqrec.keras2 import tfrs
from tfseqrec.ranking.features import Lists
from tfseqrec.ranking.ranker import Ranker
from tfseqrec.ranking.settings import RankerSettings
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.tower import Tower
from tfseqrec.servable.scorer import SecondStage
from tfseqrec.servable.settings import IndexSettings
from tfseqrec.simulation.shop import simulate_shop
from tfseqrec.workflow.models import Model
from tfseqrec.workflow.stage import Stage

EVENTS, ITEMS_IN_STOCK, CLUSTERS, K = 6_000_000, 1_500_000, 1000, 100


def export_retrieval(search, width, held, folder):
    """A model of `search` alone: query vectors in, row numbers out."""
    root = tf.Module()
    root.held = held
    spec = tf.TensorSpec([None, width], tf.float32, "queries")
    signature = tf.function(lambda queries: {"rows": search(queries)}, [spec], autograph=False)
    tf.saved_model.save(root, str(folder / "1"), signature.get_concrete_function())


def build_learnt(folder):
    log = tfseqrec.load(*simulate_shop(folder / "simulated", events=EVENTS, items=ITEMS_IN_STOCK))
    older, newest = log.where(log.age > 0.0005), log.where(log.age <= 0.0005)
    # One epoch and few validation cases save time, and leave the graph as it would be.
    model = tfseqrec.fit(
        older,
        newest,
        epochs=1,
        content=False,
        validation_share=0.002,
        export_dir=folder / "learnt two-stage",
    )
    assert model.ranker is not None
    show(
        "fit", {"items": len(model.item_ids), **model.metrics["seconds"], **model.metrics["index"]}
    )

    histories = histories_of(older, 2000, seed=1)
    (folder / "histories.json").write_text(json.dumps(histories))
    vectors, queries = model.tower.item_vectors(), model.embed(histories)
    quick = model.with_index("scann", index_recall=0.5).index
    ours = {"ours": model.index, "ours at --index_recall=0.5": quick}
    export_indexes(vectors, queries, ours, folder / "learnt")


def build_clustered(folder):
    """The same graph on synthetic vectors, with untrained networks, which cost the same to run.

    Items seen five times each learn vectors that are close to noise, the worst case for an index.
    These are scattered around 1,000 centres, as the vectors of a denser log would be.
    """
    log = tfseqrec.load(folder / "simulated" / "events.csv", folder / "simulated" / "items.csv")
    rng, settings = np.random.default_rng(0), RankerSettings()
    tower = Tower(item_counts(log), TowerSettings().filled_in(Steps.of(log)))
    # Items that first appear in one sequence share a centre.
    first_sequence = log.sequence[np.unique(log.item, return_index=True)[1]]
    points = rng.standard_normal((CLUSTERS, 64), np.float32)[first_sequence % CLUSTERS]
    tower.items.own.table.assign(points + 0.7 * rng.standard_normal(points.shape, np.float32))

    stage = Stage(log, tower)
    featurizer = stage.featurizer(settings, stage.catalogue)
    nothing = tf.zeros([1, 1], tf.int32)
    _, groups = featurizer(Lists(nothing, nothing, nothing, tf.zeros([1, 1])))
    ranker = Ranker(settings, rng.standard_normal((9, len(groups))), groups, featurizer.content)
    index, second = stage.index(IndexSettings(), True), SecondStage(settings, featurizer, ranker)
    model = Model(stage, stage.scorer(index, second), {"settings": {}})
    model.export(folder / "clustered two-stage")
    show("clustered", index.description)
    queries = model.embed(json.loads((folder / "histories.json").read_text()))
    export_indexes(tower.item_vectors(), queries, {"ours": index}, folder / "clustered")


def export_indexes(vectors, queries, ours, folder):
    folder.mkdir()
    np.save(folder / "queries.npy", queries[1000:])
    for name, own in ours.items():
        export_retrieval(lambda q, own=own: own.search(q, K), vectors.shape[1], own, folder / name)
    for name in ("BruteForce", "ScaNN"):
        layer = getattr(tfrs.layers.factorized_top_k, name)(k=K).index(vectors)
        layer(queries[:1])
        search = lambda q, layer=layer: layer(q)[1]  # noqa: E731
        export_retrieval(search, vectors.shape[1], layer, folder / f"TFRS {name}")


def measure(folder, vectors):
    histories = json.loads((folder / "histories.json").read_text())
    with server(folder / f"{vectors} two-stage") as running:
        figures = latency(running.predict, [request(history=[h]) for h in histories])
        show(f"{vectors} vectors, two-stage", figures | {"mib": running.resident_mib()})
        for option in ("k=20", "price<=10", "max_per_brand=1", "price<=2"):
            requests = [request("recommend", history=[h], options=[[option]]) for h in histories]
            show(f"{vectors} vectors, two-stage, {option}", latency(running.predict, requests, 100))

    requests = [request(queries=q[None]) for q in np.load(folder / vectors / "queries.npy")[:300]]
    truth = []
    # BruteForce sorts first, and its answers are the truth.
    for model in sorted(path for path in (folder / vectors).iterdir() if path.is_dir()):
        with server(model) as running:
            replies = [PredictResponse.FromString(running.predict(body)) for body in requests]
            found = [set(reply.outputs["rows"].int_val) for reply in replies]
            truth = truth or found
            recall = np.mean([len(a & b) for a, b in zip(found, truth, strict=True)]) / K
            figures = latency(running.predict, requests, 300) | {f"recall@{K}": round(recall, 4)}
            show(f"{vectors} vectors, {model.name}", figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    folder = parser.parse_args().folder
    for vectors, build in (("learnt", build_learnt), ("clustered", build_clustered)):
        if not (folder / vectors).exists():
            build(folder)
        measure(folder, vectors)


if __name__ == "__main__":
    main()
