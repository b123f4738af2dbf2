"""What every command shares: flags made from settings classes, and one-line errors."""

import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from absl import app, flags

from tfseqrec.errors import TfseqrecError
from tfseqrec.settings import Declared, Settings

_DEFINERS: dict[type, Callable[..., Any]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def run(main: Callable[[dict[str, Any]], None], *classes: type[Settings]) -> NoReturn:
    """Parses the flags of `classes` and calls `main` with those that the user gave.

    Import TensorFlow inside `main`, so that `--help` and a mistyped flag answer at once.
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    fields = [field for cls in classes for field in cls.declared()]
    for field in fields:
        _define(field)

    def call(argv: list[str]) -> None:
        if argv[1:]:
            _fail(f"Unexpected argument {argv[1]!r}; write flags as --name=value (see --help).")
        try:
            main({f.name: flags.FLAGS[f.name].value for f in fields if flags.FLAGS[f.name].present})
        except (TfseqrecError, OSError) as error:
            _fail(str(error))
        except KeyboardInterrupt:
            sys.exit(130)

    app.run(call, flags_parser=_parse)
    raise AssertionError("app.run always exits")


def _define(field: Declared) -> None:
    choices = f"<{'|'.join(field.choices)}> " if field.choices else ""
    define: Callable[..., Any] = flags.DEFINE_list if field.many else _DEFINERS[field.kind]
    define(field.name, field.default, choices + field.help, module_name=sys.argv[0])


def _parse(argv: list[str]) -> list[str]:
    try:
        return flags.FLAGS(argv)
    except flags.Error as error:
        _fail(f"{error} (see --help).")


def _fail(message: str) -> NoReturn:
    sys.exit("error: " + " ".join(message.splitlines()))
