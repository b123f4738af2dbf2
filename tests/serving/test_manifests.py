"""Checks serving/ as far as is possible without Docker, a cluster or tensorflow_model_server."""

import json
import re
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tests.server import toys
from tests.server.calling import Calls
from tfseqrec.client import Client
from tfseqrec.server.batching import BatchingRules
from tfseqrec.server.running import Server
from tfseqrec.server.settings import ServerSettings

SERVING = Path(__file__).parents[2] / "serving"
KUSTOMIZATION = yaml.safe_load((SERVING / "kustomization.yaml").read_text())
RESOURCES = {
    resource["kind"]: resource
    for name in KUSTOMIZATION["resources"]
    for resource in yaml.safe_load_all((SERVING / name).read_text())
}
POD = RESOURCES["Deployment"]["spec"]["template"]
[CONTAINER] = POD["spec"]["containers"]


@pytest.mark.parametrize("name", ["models.config", "canary.config"])
def test_model_configs_parse_and_label_only_served_versions(name):
    config = text_format.Parse((SERVING / "config" / name).read_text(), ModelServerConfig())
    [model] = config.model_config_list.config
    assert model.base_path in [mount["mountPath"] for mount in CONTAINER["volumeMounts"]]
    assert set(model.version_labels.values()) <= set(model.model_version_policy.specific.versions)


def test_the_shipped_batching_never_pads_and_takes_the_clients_batches():
    rules = BatchingRules.read(SERVING / "config/batching.config")
    assert not rules.pad
    assert rules.max_request_rows >= Client.rows_per_call


@pytest.mark.parametrize("kind", RESOURCES)
def test_kubernetes_resources_fit_the_schema(kind):
    kubernetes_validate.validate(RESOURCES[kind], "1.34", strict=True)


def test_kubernetes_resources_refer_to_each_other():
    labels = POD["metadata"]["labels"]
    assert RESOURCES["Service"]["spec"]["selector"] == labels
    for kind in ("Deployment", "PodDisruptionBudget"):
        assert RESOURCES[kind]["spec"]["selector"]["matchLabels"] == labels
    scaled = RESOURCES["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]
    assert RESOURCES[scaled["kind"]]["metadata"]["name"] == scaled["name"]
    exports, config = POD["spec"]["volumes"]
    claim = RESOURCES["PersistentVolumeClaim"]["metadata"]["name"]
    assert exports["persistentVolumeClaim"]["claimName"] == claim
    assert config["configMap"]["name"] == KUSTOMIZATION["configMapGenerator"][0]["name"]


def test_the_pods_flags_and_configs_start_a_server_that_passes_its_probes(tmp_path):
    exports = toys.publish(tmp_path / "exports", 1)
    for entry in KUSTOMIZATION["configMapGenerator"][0]["files"]:
        text = (SERVING / entry.split("=")[-1]).read_text()
        mounted = tmp_path / Path(entry.split("=")[0]).name
        mounted.write_text(text.replace("/models/default", str(exports)))
    gpu_patch = json.loads((SERVING / "kubernetes/gpu.patch.json").read_text())
    flags = CONTAINER["args"] + [step["value"] for step in gpu_patch if "/args/" in step["path"]]
    parts = [flag[2:].replace("/config/", f"{tmp_path}/").partition("=") for flag in flags]
    settings = {name: value or True for name, _, value in parts}
    with Server(port=0, rest_api_port=-1, **settings) as server, Calls(server) as calls:
        for label in ("stable", "canary"):
            assert calls.add(1.0, version_label=label) == 1.0
        for probe in ("readinessProbe", "livenessProbe"):
            assert calls.rest(CONTAINER[probe]["httpGet"]["path"])[0] == 200
        assert calls.http(POD["metadata"]["annotations"]["prometheus.io/path"])[0] == 200


def test_compose_fits_the_schema_and_builds_files_that_exist():
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema=vendor.compose-spec"]
    subprocess.run([*check, SERVING / "compose.yaml"], check=True)
    for service in yaml.safe_load((SERVING / "compose.yaml").read_text())["services"].values():
        build = service["build"]
        context = SERVING / build["context"]
        dockerfile = (context / build["dockerfile"]).read_text()
        assert "target" not in build or f" AS {build['target']}\n" in dockerfile
        for sources in re.findall(r"^COPY ([^-].*) \S+$", dockerfile, re.MULTILINE):
            assert all((context / source).exists() for source in sources.split())
        starts = re.findall(r"^(?:ENTRYPOINT|CMD) (.*)$", dockerfile, re.MULTILINE)
        command = " ".join(starts + service.get("command", []))
        assert set(re.findall(r"--(\w+)", command)) <= {f.name for f in ServerSettings.declared()}
        assert all((SERVING / path).exists() for path in re.findall(r"config/[\w.]+", command))
