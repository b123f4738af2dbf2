"""Runs an export in TensorFlow's C++ loader, the one inside TF Serving, with no Python in it."""

import atexit
import functools
import importlib.resources
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import NameAttrList


class CppLoaderError(RuntimeError):
    """The loader refused the export or the request. Holds what it printed."""


def run_in_cpp_loader(
    export_version_dir: str | Path, signature: str, inputs: dict[str, np.ndarray], load_scann: bool
) -> dict[str, np.ndarray]:
    """Without `load_scann` the process has core ops only, like a stock server."""
    command = [_built_program(), export_version_dir, signature]
    if load_scann:
        command.append(str(importlib.resources.files("scann") / "scann_ops/cc/_scann_ops.so"))
    request = NameAttrList(
        attr={name: {"tensor": tf.make_tensor_proto(array)} for name, array in inputs.items()}
    )
    done = subprocess.run(command, input=request.SerializeToString(), capture_output=True)
    if done.returncode:
        raise CppLoaderError(done.stderr.decode(errors="replace"))
    outputs = NameAttrList.FromString(done.stdout).attr
    return {name: tf.make_ndarray(value.tensor) for name, value in outputs.items()}


@functools.cache
def _built_program() -> Path:
    compiler = shutil.which("c++")
    if not compiler:
        pytest.skip("TensorFlow's C++ loader needs a C++ compiler, and there is no `c++` on PATH.")
    folder = Path(tempfile.mkdtemp(prefix="cpp_loader"))
    atexit.register(shutil.rmtree, folder)
    program = folder / "cpp_loader"
    subprocess.run(
        [
            *(compiler, "-w", "-DNDEBUG", Path(__file__).with_suffix(".cc"), "-o", program),
            *tf.sysconfig.get_compile_flags(),
            *tf.sysconfig.get_link_flags(),
            "-l:libtensorflow_cc.so.2",
            f"-Wl,-rpath,{tf.sysconfig.get_lib()},--allow-shlib-undefined",
        ],
        check=True,
    )
    return program
