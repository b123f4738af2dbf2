"""What every command shares: flags made from settings classes, and one-line errors."""

import faulthandler
import logging
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from absl import app, flags
from absl.logging import PythonHandler

from tfseqrec.errors import HeldBackError, TfseqrecError
from tfseqrec.settings import Declared, Settings

# The exit status of a model that was trained but not published. 1 is for errors.
HELD_BACK = 3

_DEFINERS: dict[type, Callable[..., Any]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def run(main: Callable[[dict[str, Any]], None], *classes: type[Settings]) -> NoReturn:
    """Parses the flags of `classes` and calls `main` with those that the user gave.

    Import nothing heavier than NumPy outside `main`, here or in a settings module, so that
    `--help` and a mistyped flag answer at once.
    """
    fields = [field for cls in classes for field in cls.declared()]
    for field in fields:
        _define(field)
    noisy = flags.DEFINE_bool(
        "tensorflow_logs", False, "Show what TensorFlow logs.", module_name=sys.argv[0]
    )

    def call(argv: list[str]) -> None:
        if argv[1:]:
            _fail(f"Unexpected argument {argv[1]!r}; write flags as --name=value (see --help).")
        if noisy.value:
            os.environ["TF_CPP_MIN_LOG_LEVEL"] = "0"
        else:
            _silence_libraries()
        try:
            given = (flags.FLAGS[field.name] for field in fields)
            main({flag.name: _with_home(flag.value) for flag in given if flag.present})
            sys.stdout.flush()
        except HeldBackError as error:
            print(f"held back: {error}", file=sys.stderr)
            sys.exit(HELD_BACK)
        except BrokenPipeError:  # As after `| head`: the reader has what it wants.
            os._exit(128 + signal.SIGPIPE)
        except (TfseqrecError, OSError) as error:
            _fail(str(error))
        except KeyboardInterrupt:
            sys.exit(130)

    app.run(call, flags_parser=_parse)
    raise AssertionError("app.run always exits")


def _with_home(value: Any) -> Any:
    """A shell leaves the ~ of --flag=~/folder alone."""
    return os.path.expanduser(value) if str(value).startswith("~/") else value


def _silence_libraries() -> None:
    """TensorFlow and ScaNN write some lines straight to descriptor 2, whatever the log level."""
    logging.getLogger("absl").setLevel(logging.ERROR)
    logging.getLogger("tensorflow").addFilter(lambda record: record.levelno >= logging.ERROR)
    sys.stderr = open(os.dup(2), "w", 1, sys.stderr.encoding, "backslashreplace")  # noqa: SIM115
    faulthandler.enable(sys.stderr)
    logging.getLogger("tfseqrec").addHandler(PythonHandler(sys.stderr))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def _define(field: Declared) -> None:
    choices = f"<{'|'.join(field.choices)}> " if field.choices else ""
    define: Callable[..., Any] = flags.DEFINE_list if field.many else _DEFINERS[field.kind]
    default = list(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    define(field.name, default, choices + field.help, module_name=sys.argv[0])


def _parse(argv: list[str]) -> list[str]:
    try:
        return flags.FLAGS(argv)
    except flags.Error as error:
        _fail(f"{error} (see --help).")
    except SystemExit:  # absl ends --help with the status of an error.
        sys.exit(0)


def _fail(message: str) -> NoReturn:
    sys.exit("error: " + " ".join(message.splitlines()))
