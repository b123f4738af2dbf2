"""A simulated shop of a million items, beside TFRS's retrieval layers behind the same server.

python benchmarks/million.py --folder runs/million

The first call trains and exports into --folder. Later calls only time what is there.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from calling import latency, request, server
from common import histories_of, show

import tfseqrec
from tfseqrec.simulation.shop import simulate_shop

EVENTS, ITEMS_IN_STOCK, K = 6_000_000, 1_500_000, 100


def export_retrieval(search, width, held, folder):
    """A model of `search` alone: query vectors in, row numbers out."""
    import tensorflow as tf

    root = tf.Module()
    root.held = held
    spec = tf.TensorSpec([None, width], tf.float32, "queries")
    signature = tf.function(lambda queries: {"rows": search(queries)}, [spec])
    tf.saved_model.save(root, str(folder / "1"), signature.get_concrete_function())


def build(folder):
    from tfseqrec.keras2 import tfrs

    log = tfseqrec.load(*simulate_shop(folder / "simulated", events=EVENTS, items=ITEMS_IN_STOCK))
    older, newest = log.where(log.age > 0.001), log.where(log.age <= 0.001)
    model = tfseqrec.fit(older, newest, epochs=2, export_dir=folder / "two-stage")
    assert model.ranker is not None
    show(
        "fit", {"items": len(model.item_ids), **model.metrics["seconds"], **model.metrics["index"]}
    )

    histories = histories_of(log, 2000, seed=1)
    queries, vectors = model.embed(histories), model.tower.item_vectors()
    (folder / "histories.json").write_text(json.dumps(histories))
    np.save(folder / "queries.npy", queries[queries.any(1)])
    width, index = vectors.shape[1], model.index
    export_retrieval(lambda queries: index.search(queries, K), width, index, folder / "our index")
    for name in ("BruteForce", "ScaNN"):
        layer = getattr(tfrs.layers.factorized_top_k, name)(k=K).index(vectors)
        layer(queries[:1])
        export_retrieval(lambda q, layer=layer: layer(q)[1], width, layer, folder / f"TFRS {name}")


def measure(folder):
    from tensorflow_serving.apis.predict_pb2 import PredictResponse

    histories = json.loads((folder / "histories.json").read_text())
    with server(folder / "two-stage") as running:
        figures = latency(running.predict, [request(history=[h]) for h in histories])
        show("two-stage", figures | {"mib": running.resident_mib()})
        for options in (
            ["k=20"],
            ["price<=10"],
            ["max_per_brand=1"],
            ["price<=1"],
            ["price>=100000"],
        ):
            requests = [request("recommend", history=[h], options=[options]) for h in histories]
            show(f"two-stage, {options[0]}", latency(running.predict, requests, 200))

    requests, truth = (
        [request(queries=query[None]) for query in np.load(folder / "queries.npy")],
        [],
    )
    for name in ("TFRS BruteForce", "TFRS ScaNN", "our index"):
        with server(folder / name) as running:
            replies = [PredictResponse.FromString(running.predict(body)) for body in requests[:500]]
            found = [set(reply.outputs["rows"].int_val) for reply in replies]
            truth = truth or found
            recall = np.mean([len(a & b) for a, b in zip(found, truth, strict=True)]) / K
            figures = latency(running.predict, requests, 500)
            show(name, figures | {f"recall@{K}": round(recall, 4)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    folder = parser.parse_args().folder
    if not folder.exists():
        build(folder)
    measure(folder)


if __name__ == "__main__":
    main()
