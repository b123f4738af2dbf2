import json
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trustme

from tests.server import toys
from tests.server.calling import held
from tfseqrec.client import Client
from tfseqrec.errors import RequestError, ServerError, SettingsError
from tfseqrec.server.running import Server


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Version 1, labelled "old", adds nothing; version 2 adds 10."""
    base = toys.publish(toys.publish(tmp_path_factory.mktemp("model"), 1), 2, offset=10)
    (base / "config").write_text(
        f"""model_config_list {{ config {{
            name: "default" base_path: "{base}" model_platform: "tensorflow"
            model_version_policy {{ all {{}} }} version_labels {{ key: "old" value: 1 }}
        }} }}"""
    )
    with Server(
        model_config_file=base / "config", port=0, allow_version_labels_for_unavailable_models=True
    ) as server:
        yield server.grpc_address


def add_to_one(address, **options):
    with Client(address, **options) as client:
        return client.predict("serving_default", {"x": np.float32([1])})["y"].item()


def test_the_version_is_the_newest_unless_pinned(address):
    assert add_to_one(address) == 11
    assert add_to_one(address, version=1) == add_to_one(address, label="old") == 1


def test_many_histories_go_in_batches_with_their_options(address):
    items = [str(number) for number in range(300)]
    with Client(address) as client:
        answers = client.recommend([[item] for item in items], k=1)
    assert [answer.item_ids for answer in answers] == [[item] for item in items]
    assert (answers[0].scores, answers[-1].scores, answers[0].source) == ([128], [44], "k=1")


def test_large_and_binary_strings_come_back_unchanged(address):
    words = np.array([[b"\xff\x00", b"x" * (5 << 20)]], object)
    with Client(address) as client:
        assert client.predict("words", {"words": words})["text"].tolist() == words.tolist()


def test_a_refused_request_is_a_request_error_of_one_line(address):
    with Client(address) as client, pytest.raises(RequestError, match=r"\A.*by is <= 0.*\Z"):
        client.predict("scale", {"x": np.int64([1]), "by": np.int64([0])})


def test_other_failures_are_server_errors_with_a_remedy(address):
    with pytest.raises(ServerError, match=r"Latest\(other\).*check the model's name"):
        add_to_one(address, model="other")
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        with pytest.raises(ServerError, match="check that a server is running"):
            add_to_one(f"127.0.0.1:{never_listening.getsockname()[1]}")


def test_a_call_ends_at_its_deadline(address, tmp_path):
    with Client(address, timeout=2) as client, ThreadPoolExecutor() as pool:

        def hold(path):
            return pool.submit(client.predict, "hold", {"path": np.array([path.encode()], object)})

        with held(tmp_path, hold) as slow, pytest.raises(ServerError, match="raise the timeout"):
            slow.result()


def test_mutual_tls_admits_only_a_client_with_a_certificate(tmp_path):
    authority = trustme.CA()
    ours, theirs = authority.issue_cert("client.test"), authority.issue_cert("127.0.0.1")
    files = {name: tmp_path / name for name in ("ca_file", "cert_file", "key_file")}
    authority.cert_pem.write_to_path(files["ca_file"])
    ours.cert_chain_pems[0].write_to_path(files["cert_file"])
    ours.private_key_pem.write_to_path(files["key_file"])
    pems = {
        "server_key": theirs.private_key_pem,
        "server_cert": theirs.cert_chain_pems[0],
        "custom_ca": authority.cert_pem,
    }
    lines = [f"{name}: {json.dumps(pem.bytes().decode())}" for name, pem in pems.items()]
    (tmp_path / "ssl").write_text("\n".join([*lines, "client_verify: true"]))
    base = toys.publish(tmp_path, 1)
    with Server(model_base_path=base, port=0, ssl_config_file=tmp_path / "ssl") as server:
        assert add_to_one(server.grpc_address, **files) == 1
        for options in ({}, {"tls": True}, {"ca_file": files["ca_file"]}):
            with pytest.raises(ServerError, match="TLS"):
                add_to_one(server.grpc_address, **options)


@pytest.mark.parametrize("options", [{"version": 1, "label": "old"}, {"cert_file": "alone.pem"}])
def test_contradictory_options_are_refused(address, options):
    with pytest.raises(SettingsError):
        Client(address, **options)
