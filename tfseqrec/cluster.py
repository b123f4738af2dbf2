"""Training on several machines, as `TF_CONFIG` describes them.

The first task runs the whole job. The others lend it their devices, and need no file.
"""

import os
import socket
import sys
import time

from tfseqrec.errors import SettingsError

_PATIENCE_SECONDS = 600
_EXAMPLE = (
    '{"cluster": {"worker": ["host0:2222", "host1:2222"]}, "task": {"type": "worker", "index": 0}}'
)


def join_cluster() -> bool:
    """Call this before anything else uses TensorFlow. Returns whether this task runs the job.

    In any other task it returns only once the job is over.
    """
    if not os.environ.get("TF_CONFIG"):
        return True
    import tensorflow as tf

    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        cluster, job, index = resolver.cluster_spec(), resolver.task_type, resolver.task_id
        addresses = [a for name in sorted(cluster.jobs) for a in cluster.job_tasks(name)]
        if len(addresses) < 2:
            return True
        own = cluster.task_address(job, index)
        places = {address: _place(address) for address in addresses}
    except (ValueError, TypeError, AttributeError) as error:
        raise SettingsError(f"Cannot use TF_CONFIG ({error}); write it as {_EXAMPLE}.") from None
    if others := set(cluster.jobs) - {"chief", "worker"}:
        raise SettingsError(f"TF_CONFIG has {min(others)!r} tasks; list only a chief and workers.")
    if _listens(places[own]):
        raise SettingsError(f"{own} is in use; give this task another port in TF_CONFIG.")
    if own == addresses[0]:
        for address in addresses[1:]:
            _wait_for(address)
        tf.config.experimental_connect_to_cluster(cluster, job, index)
        return True
    server = tf.distribute.Server(cluster, job, index)
    _wait_for(addresses[0])
    while _listens(places[addresses[0]]):
        time.sleep(0.5)
    del server
    return False


def note_unused_cluster(command: str) -> None:
    """For commands that train on this machine alone, whatever `TF_CONFIG` lists."""
    if os.environ.get("TF_CONFIG"):
        print(
            f"note: tfseqrec.{command} ignores TF_CONFIG and runs on this machine alone, so start "
            "it on one machine only. tfseqrec.train uses a cluster.",
            file=sys.stderr,
        )


def _wait_for(address: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not _listens(_place(address)):
        if time.monotonic() > deadline:
            raise SettingsError(
                f"{address} did not answer within {_PATIENCE_SECONDS} s; start every task of "
                "TF_CONFIG."
            )
        time.sleep(0.05)


def _place(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def _listens(place: tuple[str, int]) -> bool:
    try:
        socket.create_connection(place, timeout=30).close()
    except OSError:
        return False
    return True
