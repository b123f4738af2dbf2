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
from tfseqrec.keras2 import tfrs
from tfseqrec.servable.index import ScannIndex
from tfseqrec.servable.settings import IndexSettings
from tfseqrec.simulation.shop import simulate_shop
from tfseqrec.tensors import Table

EVENTS, ITEMS_IN_STOCK, CLUSTERS, K = 6_000_000, 1_500_000, 1000, 100


def export_retrieval(search, width, held, folder):
    """A model of `search` alone: query vectors in, row numbers out."""
    root = tf.Module()
    root.held = held
    spec = tf.TensorSpec([None, width], tf.float32, "queries")
    signature = tf.function(lambda queries: {"rows": search(queries)}, [spec], autograph=False)
    tf.saved_model.save(root, str(folder / "1"), signature.get_concrete_function())


def build(folder):
    log = tfseqrec.load(*simulate_shop(folder / "simulated", events=EVENTS, items=ITEMS_IN_STOCK))
    older, newest = log.where(log.age > 0.0005), log.where(log.age <= 0.0005)
    # One epoch and few validation cases save time, and leave the graph as it would be.
    model = tfseqrec.fit(
        older, newest, epochs=1, validation_share=0.002, export_dir=folder / "two-stage"
    )
    assert model.ranker is not None
    show(
        "fit", {"items": len(model.item_ids), **model.metrics["seconds"], **model.metrics["index"]}
    )

    histories = histories_of(older, 2000, seed=1)
    (folder / "histories.json").write_text(json.dumps(histories))
    export_indexes(
        model.tower.item_vectors(), model.embed(histories), model.index, folder / "learnt"
    )

    # Items seen five times each get vectors close to noise. These have a denser log's clusters.
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((CLUSTERS, 64), np.float32)
    points = centres[rng.integers(CLUSTERS, size=1_002_000)]
    points += rng.standard_normal(points.shape, np.float32) * 0.7
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    export_indexes(points[2000:], points[:2000], None, folder / "clustered")


def export_indexes(vectors, queries, index, folder):
    """Ours is tuned on some `queries`, and everything is measured on the others."""
    folder.mkdir()
    np.save(folder / "queries.npy", queries[1000:])
    ours = {"ours": index or ScannIndex(Table(vectors), queries[:1000], IndexSettings.index_recall)}
    if index:
        ours["ours at --index_recall=0.5"] = ScannIndex(Table(vectors), queries[:1000], 0.5)
    for name, own in ours.items():
        export_retrieval(lambda q, own=own: own.search(q, K), vectors.shape[1], own, folder / name)
    for name in ("BruteForce", "ScaNN"):
        layer = getattr(tfrs.layers.factorized_top_k, name)(k=K).index(vectors)
        layer(queries[:1])
        search = lambda q, layer=layer: layer(q)[1]  # noqa: E731
        export_retrieval(search, vectors.shape[1], layer, folder / f"TFRS {name}")


def measure(folder):
    histories = json.loads((folder / "histories.json").read_text())
    with server(folder / "two-stage") as running:
        figures = latency(running.predict, [request(history=[h]) for h in histories])
        show("two-stage", figures | {"mib": running.resident_mib()})
        for options in (
            ["k=20"],
            ["price<=10"],
            ["max_per_brand=1"],
            ["price<=2"],
        ):
            requests = [request("recommend", history=[h], options=[options]) for h in histories]
            show(f"two-stage, {options[0]}", latency(running.predict, requests, 100))

    for vectors in ("learnt", "clustered"):
        requests = [
            request(queries=q[None]) for q in np.load(folder / vectors / "queries.npy")[:300]
        ]
        truth = []
        # BruteForce sorts first, and its answers are the truth.
        for model in sorted(path for path in (folder / vectors).iterdir() if path.is_dir()):
            with server(model) as running:
                replies = [PredictResponse.FromString(running.predict(body)) for body in requests]
                found = [set(reply.outputs["rows"].int_val) for reply in replies]
                truth = truth or found
                recall = np.mean([len(a & b) for a, b in zip(found, truth, strict=True)]) / K
                figures = latency(running.predict, requests, 300) | {
                    f"recall@{K}": round(recall, 4)
                }
                show(f"{vectors} vectors, {model.name}", figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    folder = parser.parse_args().folder
    if not folder.exists():
        build(folder)
    measure(folder)


if __name__ == "__main__":
    main()
