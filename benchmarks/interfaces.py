"""Start-up of each command, and each signature's latency through Python, gRPC and REST.

python benchmarks/interfaces.py --export_dir EXPORT --events ../shared/data/diginetica/test.csv
"""

import argparse
import contextlib
import functools
import os
import sys

from calling import latency, request, server
from common import histories_of, show, timed

import tfseqrec

COMMANDS = ("train", "serve", "recommend", "describe", "evaluate", "tune", "export")
CALLS = 400


def inputs_by_signature(histories):
    others = [history[-1] for history in histories[:50]]
    return {
        "serving_default": [{"history": [h]} for h in histories],
        "recommend": [{"history": [h], "options": [["k=20", "seen=exclude"]]} for h in histories],
        "rank": [{"history": [h], "items": [others], "options": [[""]]} for h in histories],
        "similar": [{"item": h[-1:], "options": [[""]]} for h in histories],
        "embed": [{"history": [h]} for h in histories],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--export_dir", required=True)
    parser.add_argument("--events", required=True, help="a log to draw histories from")
    arguments = parser.parse_args()
    histories = histories_of(tfseqrec.load(arguments.events), CALLS)
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stderr(nowhere):
        helps = {
            name: timed(sys.executable, "-m", f"tfseqrec.{name}", "--help")[0] for name in COMMANDS
        }
        for name, *flags in (
            ("describe", f"--events={arguments.events}"),
            ("recommend", f"--export_dir={arguments.export_dir}", f"--history={histories[0][0]}"),
            ("evaluate", f"--export_dir={arguments.export_dir}", f"--events={arguments.events}"),
        ):
            seconds, gib = timed(sys.executable, "-m", f"tfseqrec.{name}", *flags)
            show(name, {"seconds": seconds, "peak_gib": gib})
    show("--help, seconds", helps)

    signatures = inputs_by_signature(histories)
    with server(arguments.export_dir) as running:
        show("serve", {"seconds": round(running.start_up_seconds, 1)})
        for name, inputs in signatures.items():
            requests = [request(name, **one) for one in inputs]
            show(f"{name}, gRPC", latency(running.predict, requests, CALLS))
            documents = [{"signature_name": name, "inputs": one} for one in inputs]
            show(f"{name}, REST", latency(running.post(), documents, CALLS))
    export = tfseqrec.Export(arguments.export_dir)
    for name, inputs in signatures.items():
        show(f"{name}, Python", latency(functools.partial(export.predict, name), inputs, CALLS))


if __name__ == "__main__":
    main()
