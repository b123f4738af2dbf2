"""Serves SavedModels over gRPC and REST, with TF Serving's flags and protocol.

python -m tfseqrec.serve --model_base_path=saved_models --rest_api_port=8501
"""

import gc
import signal
import sys
import time
from typing import Any

from tfseqrec import cli
from tfseqrec.server.settings import ServerSettings


def main(values: dict[str, Any]) -> None:
    ServerSettings(**values)  # A bad flag should not wait for TensorFlow to import.
    from tfseqrec.server.running import Server

    gc.freeze()  # Collections pause every request; spare them the libraries' own objects.
    sys.setswitchinterval(0.0005)  # Loading a version is Python work that requests wait behind.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with Server(**values) as server:
        print(f"Serving gRPC on {server.grpc_address}", flush=True)
        if server.rest_address:
            print(f"Serving REST on {server.rest_address}", flush=True)
        # An endless wait would sleep through a signal that the system gave to another thread.
        while True:
            time.sleep(0.2)


if __name__ == "__main__":
    cli.run(main, ServerSettings)
