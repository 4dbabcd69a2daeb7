"""The error and the warning that users are meant to see."""

import warnings


class LossprintError(Exception):
    """A problem that the user can mend. The message names the cause and then the remedy."""


class LossprintWarning(UserWarning):
    """Something that weakens a result without stopping the work."""


def warn(message: str) -> None:
    """Warn the user: on standard error in the CLI, through `warnings` in Python."""
    warnings.warn(message, LossprintWarning, stacklevel=2)
