"""Load while versions are swapped, one is corrupt, and an export is killed midway.

python benchmarks/endurance.py --export_dir saved_models --events ../shared/data/diginetica/test.csv
"""

import argparse
import http.client
import json
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from calling import load, request, server
from common import histories_of, show

import tfseqrec
from tfseqrec.servable.publishing import newest_version

SWAPS, REQUESTS, ROUND = 20, 200_000, 10_000
PATIENCE_SECONDS = 300


def wait_until(condition):
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < give_up, "Gave up waiting."
        time.sleep(0.05)


def state(running, version):
    connection = http.client.HTTPConnection(running.rest_address)
    connection.request("GET", f"/v1/models/default/versions/{version}")
    reply = json.load(connection.getresponse())
    return reply.get("model_version_status", [{}])[0].get("state")


def put(source, base, version, corrupt=False):
    shutil.copytree(source, base / "copying")
    if corrupt:
        for path in (base / "copying" / "variables").glob("*.data-*"):
            path.write_bytes(path.read_bytes()[:1000])
    (base / "copying").rename(base / str(version))


def upsets(running, source, base, events):
    for version in range(2, SWAPS + 2):
        put(source, base, version)
        wait_until(lambda version=version: state(running, version - 1) == "END")
        assert state(running, version) == "AVAILABLE"
        shutil.rmtree(base / str(version - 1))
        show(f"swap {version - 1}", {"mib": running.resident_mib()})
    put(source, base, SWAPS + 2, corrupt=True)
    wait_until(lambda: state(running, SWAPS + 2) == "END")

    flags = [f"--events={events}", "--epochs=1", "--ranker=none", f"--run_dir={base / '.run'}"]
    flags += [f"--export_dir={base}", "--force_publish"]
    command = [sys.executable, "-m", "tfseqrec.train", *flags]
    with subprocess.Popen(command, stdout=sys.stderr) as training:
        try:
            wait_until(lambda: any(base.glob(".unfinished-*/model/*")))
        finally:
            training.kill()
    assert not (base / str(SWAPS + 3)).exists() and state(running, SWAPS + 1) == "AVAILABLE"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--export_dir", type=Path, required=True)
    parser.add_argument("--events", required=True, help="a small log, for histories and training")
    arguments = parser.parse_args()
    source = newest_version(arguments.export_dir)
    requests = [request(history=[h]) for h in histories_of(tfseqrec.load(arguments.events), 2000)]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        put(source, Path(folder), 1)
        with server(folder, "--max_num_load_retries=0") as running:
            upsetting = pool.submit(upsets, running, source, Path(folder), arguments.events)
            sent = failed = 0
            while not upsetting.done():
                figures = load(running.predict, requests, ROUND, in_flight=2)
                sent, failed = sent + ROUND, failed + figures["failed"]
                show("during upsets", figures)
            upsetting.result()
            show("upsets", {"requests": sent, "failed": failed})
            for sent in range(ROUND, REQUESTS + 1, ROUND):
                figures = load(running.predict, requests, ROUND)
                show(f"steady, {sent:,}", figures | {"mib": running.resident_mib()})


if __name__ == "__main__":
    main()
