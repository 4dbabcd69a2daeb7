"""The ranges that the formulas' arguments must lie in, stated once as types and enforced by `checked`."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, ParamSpec, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, validate_call

from lossprint.base.errors import LossprintError

P = ParamSpec("P")
R = TypeVar("R")

MAX_STREAMS = 10_000

# Far outside any real path, and near enough to 1 that no formula overflows.
_SMALLEST, _LARGEST = 1e-30, 1e30


def _as_list(values: object) -> object:
    """Lets arrays, table columns and single values stand in for lists."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


Positive = Annotated[float, Field(gt=0), Field(ge=_SMALLEST, le=_LARGEST)]
NonNegative = Annotated[float, Field(ge=0, le=_LARGEST)]
Probability = Annotated[float, Field(ge=0, le=1)]
Fraction = Annotated[float, Field(gt=0, lt=1), Field(ge=_SMALLEST)]
"""Strictly between 0 and 1."""
AtLeastOne = Annotated[float, Field(ge=1, le=_LARGEST)]
Streams = Annotated[int, Field(ge=1, le=MAX_STREAMS)]

Item = TypeVar("Item")
Several = Annotated[Sequence[Item], Field(min_length=1), BeforeValidator(_as_list)]


def checked(formula: Callable[P, R]) -> Callable[P, R]:
    """Refuse arguments outside their annotated ranges with a `LossprintError` that names them."""
    config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
    validated = validate_call(config=config)(formula)
    signature = inspect.signature(formula)

    @functools.wraps(formula)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        signature.bind(*args, **kwargs)  # A misspelt argument stays Python's own TypeError.
        try:
            return validated(*args, **kwargs)
        except ValidationError as error:
            first = error.errors()[0]
            raise LossprintError(
                f"{formula.__name__}: {first['loc'][0]} cannot be {first['input']!r}. {first['msg']}."
            ) from None

    return call
