"""Errors that the user can mend. Each message is one line with the cause and the remedy."""


class TfseqrecError(Exception):
    """Base class. Commands print these without a traceback."""


class DataError(TfseqrecError, ValueError):
    """A log or item table is missing, unreadable, ambiguous or too small."""


class NotANumberError(DataError):
    """A numeric attribute has another value. `cause` names it, for callers with another remedy."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}; mend it, or read the column as categories with --categorical_attributes."
        )
        self.cause = cause


class SettingsError(TfseqrecError, ValueError):
    """A setting is out of range or contradicts another."""


class TrainingError(TfseqrecError, RuntimeError):
    """Training diverged."""


class RunError(TfseqrecError, RuntimeError):
    """A run's folder cannot be written or opened."""


class ExportError(TfseqrecError, RuntimeError):
    """An export cannot be written or opened."""


class HeldBackError(TfseqrecError):
    """A command trained a model that the gate did not publish. `fit` records this instead."""


class RequestError(TfseqrecError, ValueError):
    """A model refused a request."""


class ServerError(TfseqrecError, RuntimeError):
    """A server cannot start, or cannot be reached."""


def first_line(error: BaseException | str) -> str:
    """Of a library's message, to quote as a cause. The rest is a trace or a query."""
    return str(error).strip().partition("\n")[0].rstrip(".")
