"""Latency and throughput of one export through each interface.

python benchmarks/serving.py --export_dir saved_models --events ../shared/data/diginetica/test.csv
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from calling import latency, load, request, server
from common import histories_of, show, timed

import tfseqrec
from tfseqrec.servable.calls import SEPARATOR
from tfseqrec.workflow.batch import recommend_for_log

BATCHING = Path(__file__).parents[1] / "serving" / "config" / "batching.config"
LOAD_REQUESTS = 20_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--export_dir", required=True)
    parser.add_argument("--events", required=True, help="a log to draw histories from")
    parser.add_argument("--batch_events", help="a log whose every user is scored")
    parser.add_argument("--latency_only", action="store_true")
    arguments = parser.parse_args()
    histories = histories_of(tfseqrec.load(arguments.events), 2000)
    plain = [request(history=[history]) for history in histories]

    with server(arguments.export_dir) as running:
        show(
            "start-up",
            {"seconds": round(running.start_up_seconds, 1), "mib": running.resident_mib()},
        )
        show("gRPC, serving_default", latency(running.predict, plain))
        if arguments.latency_only:
            return
        show(
            "REST, serving_default",
            latency(running.post(), [{"instances": [h]} for h in histories]),
        )
        with tfseqrec.Client(running.grpc_address) as client:
            show("Client.recommend", latency(client.recommend, histories))
        long = [request(history=[np.resize(history, 5000).tolist()]) for history in histories[:50]]
        show("gRPC, 5,000 items in the history", latency(running.predict, long, 200))
        show("gRPC under load", load(running.predict, plain, LOAD_REQUESTS))

    packed = [
        request("recommend_packed", history=[SEPARATOR.join(h)], options=[""]) for h in histories
    ]
    batching = ["--enable_batching", f"--batching_parameters_file={BATCHING}"]
    with server(arguments.export_dir, *batching) as running:
        show("gRPC under load, batching", load(running.predict, packed, LOAD_REQUESTS, 32))

    export = tfseqrec.Export(arguments.export_dir)
    show("Export.recommend", latency(export.recommend, histories))
    events = arguments.batch_events or arguments.events
    with tempfile.TemporaryDirectory() as folder:
        log, start = tfseqrec.load(events), time.perf_counter()
        users = recommend_for_log(export, log, f"{folder}/python.parquet")
        show(
            "batch, Python",
            {"users": users, "per_second": round(users / (time.perf_counter() - start))},
        )
        flags = [f"--export_dir={arguments.export_dir}", f"--events={events}"]
        seconds, gib = timed(
            sys.executable, "-m", "tfseqrec.recommend", *flags, f"--output={folder}/o.parquet"
        )
        show("batch, whole command", {"per_second": round(users / seconds), "peak_gib": gib})


if __name__ == "__main__":
    main()
