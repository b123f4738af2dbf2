"""Reads TF Serving's text config files.

`tensorflow-serving-api` ships the model config's proto but not the batching, monitoring and TLS
ones, so those are declared here with the same field names and types.
"""

import os
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pool, message_factory, text_format, wrappers_pb2
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tfseqrec.server.settings import ServerSettings
from tfseqrec.server.status import invalid

_MESSAGES = {
    "BatchingParameters": {
        "max_batch_size": ".google.protobuf.Int64Value",
        "batch_timeout_micros": ".google.protobuf.Int64Value",
        "max_enqueued_batches": ".google.protobuf.Int64Value",
        "num_batch_threads": ".google.protobuf.Int64Value",
        "thread_pool_name": ".google.protobuf.StringValue",
        "enable_large_batch_splitting": ".google.protobuf.BoolValue",
        "max_execution_batch_size": ".google.protobuf.Int64Value",
        "allowed_batch_sizes": "repeated int64",
        "pad_variable_length_inputs": "bool",
    },
    "PrometheusConfig": {"enable": "bool", "path": "string"},
    "MonitoringConfig": {"prometheus_config": ".PrometheusConfig"},
    "SSLConfig": {
        "server_key": "string",
        "server_cert": "string",
        "custom_ca": "string",
        "client_verify": "bool",
    },
}


def _declare_messages() -> descriptor_pool.DescriptorPool:
    file = FileDescriptorProto(
        name="configs.proto", syntax="proto3", dependency=[wrappers_pb2.DESCRIPTOR.name]
    )
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, (name, kind) in enumerate(fields.items(), start=1):
            field = message.field.add(name=name, number=number)
            if kind.startswith("."):
                field.type, field.type_name = FieldDescriptorProto.TYPE_MESSAGE, kind
            else:
                field.type = FieldDescriptorProto.Type.Value("TYPE_" + kind.split()[-1].upper())
            if kind.startswith("repeated"):
                field.label = FieldDescriptorProto.LABEL_REPEATED
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    return pool


_POOL = _declare_messages()


def read_config(message_name: str, path: str | Path | None) -> Any:
    """Parses a file as one of the messages declared here. No file gives an empty message."""
    message = message_factory.GetMessageClass(_POOL.FindMessageTypeByName(message_name))()
    return _parse(path, message) if path else message


def read_model_config(settings: ServerSettings) -> ModelServerConfig:
    config = ModelServerConfig()
    if settings.model_config_file:
        return _parse(settings.model_config_file, config)
    config.model_config_list.config.add(
        name=settings.model_name,
        base_path=os.path.abspath(settings.model_base_path),
        model_platform="tensorflow",
    )
    return config


def _parse(path: str | Path, message: Any) -> Any:
    try:
        return text_format.Parse(Path(path).read_text(encoding="utf-8"), message)
    except (OSError, UnicodeError, text_format.ParseError) as error:
        raise invalid(f"Cannot read {path} as a text {message.DESCRIPTOR.name}: {error}") from error
