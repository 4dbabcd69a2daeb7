"""The error and the warning that users are meant to see."""

import warnings


class LossprintError(Exception):
    """A problem that the user can mend. The message names the cause and then the remedy."""


class DamagedError(LossprintError):
    """A stored file is not as it was written. One from a newer release, or out of reach for now, is not damaged."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem, remedy)
        self.problem = problem

    def __str__(self) -> str:
        return " ".join(self.args)


class LossprintWarning(UserWarning):
    """Something that weakens a result without stopping the work."""


def warn(message: str) -> None:
    """Warn the user: on standard error in the CLI, through `warnings` in Python."""
    warnings.warn(message, LossprintWarning, stacklevel=2)
