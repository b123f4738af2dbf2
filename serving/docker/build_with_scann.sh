#!/bin/bash
# Runs inside a tensorflow/serving devel image, with ScaNN's source in /scann. Links ScaNN's ops
# into the server and leaves it at /tensorflow_model_server. Arguments go to `bazel build`.
set -euo pipefail
cd /tensorflow-serving

# ScaNN expects an installed TensorFlow under this name; give it the one being compiled.
mkdir /tensorflow_for_scann
touch /tensorflow_for_scann/WORKSPACE
for name in libtensorflow_framework tf_header_lib; do
  echo "alias(name = '$name', actual = '@org_tensorflow//tensorflow/core:framework',
              visibility = ['//visibility:public'])"
done > /tensorflow_for_scann/BUILD

cat >> WORKSPACE <<'END'
load("@bazel_tools//tools/build_defs/repo:git.bzl", scann_dependency = "git_repository")
local_repository(
    name = "scann",
    path = "/scann",
    repo_mapping = {"@local_config_tf": "@tensorflow_for_scann"},
)
local_repository(name = "tensorflow_for_scann", path = "/tensorflow_for_scann")
scann_dependency(
    name = "com_google_highway",
    remote = "https://github.com/google/highway.git",
    tag = "1.2.0",
)
scann_dependency(
    name = "cnpy",
    remote = "https://github.com/sammymax/cnpy.git",
    commit = "57184ee0db37cac383fc29175950747a46a8b512",
)
END

# The server needs none of the Python bindings that share a build file with the ops.
sed -i '/pybind11_bazel/d; /^pybind_library(/,/^)/d' /scann/scann/scann_ops/cc/BUILD.bazel

ops='"@scann//scann/scann_ops/cc:scann_ops", "@scann//scann/scann_ops/cc:scann_ops_kernels"'
sed -i "s|^SUPPORTED_TENSORFLOW_OPS = |&[$ops] + |" tensorflow_serving/model_servers/BUILD
grep --quiet @scann tensorflow_serving/model_servers/BUILD

bazel build --config=release --copt=-mavx2 --copt=-mfma --copt=-fsized-deallocation "$@" \
  tensorflow_serving/model_servers:tensorflow_model_server
cp bazel-bin/tensorflow_serving/model_servers/tensorflow_model_server /tensorflow_model_server
