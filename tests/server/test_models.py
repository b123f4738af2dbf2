import pytest

from tests.server import toys
from tests.server.calling import eventually, refused, serving
from tfseqrec.errors import ServerError


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """Versions 1 and 3 add nothing; version 2 adds 10."""
    folder = tmp_path_factory.mktemp("versions")
    for version, offset in {1: 0, 2: 10, 3: 0}.items():
        toys.publish(folder, version, offset)
    return folder


def model(base, name="default", policy="", **labels):
    return f"""config {{
        name: "{name}" base_path: "{base}" model_platform: "tensorflow"
        model_version_policy {{ {policy} }}
        version_labels: [{", ".join(f'{{key: "{k}" value: {v}}}' for k, v in labels.items())}]
    }}"""


def config(*models):
    return f"model_config_list {{ {' '.join(models)} }}"


def test_policies_choose_versions(base):
    policies = {
        "latest {num_versions: 2}": {2, 3},
        "all {}": {1, 2, 3},
        "specific {versions: 1}": {1},
    }
    with serving(base) as calls:
        for policy, expected in policies.items():
            calls.reload(config(model(base, policy=policy)))
            assert {v for v, state in calls.states().items() if state == "AVAILABLE"} == expected


def test_labels_name_only_loaded_versions(base):
    with serving(base) as calls:
        labelled = config(model(base, policy="all {}", stable=1, canary=2))
        with refused("FAILED_PRECONDITION", "not loaded"):
            calls.reload(labelled)
        calls.reload(config(model(base, policy="all {}")))
        calls.reload(labelled)
        assert [calls.add(0, version_label=label) for label in ("stable", "canary")] == [0, 10]
        reply = calls.rest("/v1/models/default/labels/canary:predict", {"inputs": [0]})
        assert reply == (200, {"outputs": [10]})


def test_a_new_label_may_come_early_but_never_a_moved_one(base):
    with serving(base, allow_version_labels_for_unavailable_models=True) as calls:
        calls.reload(config(model(base, policy="specific {versions: 2}", stable=2)))
        assert calls.add(0, version_label="stable") == 10
        with refused("FAILED_PRECONDITION"):
            calls.reload(config(model(base, policy="all {}", stable=1)))


def test_a_reload_replaces_the_models_unless_it_fails(base, tmp_path):
    bad_configs = [
        ("", "INVALID_ARGUMENT"),
        (config(model(base), model(base)), "INVALID_ARGUMENT"),
        (config(model("relative")), "INVALID_ARGUMENT"),
        (config(model(base).replace("tensorflow", "other")), "INVALID_ARGUMENT"),
        (config(model(base, "good"), model(tmp_path, "empty")), "NOT_FOUND"),
    ]
    with serving(base) as calls:
        for bad, code in bad_configs:
            with refused(code):
                calls.reload(bad)
            assert calls.add(1) == 1
        calls.reload(config(model(base, "other")))
        assert calls.add(1, name="other") == 1
        with refused("NOT_FOUND"):
            calls.add(1)


def test_the_config_file_is_polled_and_a_bad_edit_changes_nothing(base, tmp_path, caplog):
    file = tmp_path / "models.config"
    file.write_text(config(model(base)))
    with serving(base, model_config_file=file, model_config_file_poll_wait_seconds=0.02) as calls:
        file.write_text(config(model(base, policy="specific {versions: 2}")))
        eventually(lambda: calls.add(0) == 10)
        file.write_text(config(model(base, policy="specific {versions: 12}")))
        eventually(lambda: "holds none of the versions [12]" in caplog.text)
        file.write_text("junk")
        eventually(lambda: "Cannot read" in caplog.text)
        assert calls.add(0) == 10
    with pytest.raises(ServerError, match="Cannot read"), serving(base, model_config_file=file):
        pass
