"""YAML files that people write, read into a pydantic model, with errors that name the line and the key."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import AliasChoices, BaseModel, ValidationError

from lossprint.base.errors import LossprintError
from lossprint.base.files import read_text

MAX_BYTES = 2_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000
"""Counted with every alias written out, which is what stops a small file from unfolding into a huge one."""

_MAX_SHOWN = 5
_TAG = "tag:yaml.org,2002:"
_PASTED = {
    "\t": "Indent with spaces, not tabs.",
    "\N{NO-BREAK SPACE}": "Replace the no-break spaces there with ordinary ones.",
    "```": "Remove the lines of backticks.",
}

Model = TypeVar("Model", bound=BaseModel)
Location = tuple[str | int, ...]


class KeyedError(ValueError):
    """For a validator of a whole model: says which key below that model is at fault, as in `("links", 2)`."""

    def __init__(self, location: Location, message: str) -> None:
        super().__init__(message)
        self.location = location


class _Loader(yaml.SafeLoader):
    """Reads plain values by YAML 1.2's rules. By 1.1's, a host called `no` is false, `010` is 8 and `1e-3` is text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


for _kind, _pattern, _first in (
    ("null", r"~|null|Null|NULL|", [*"~nN", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", "tTfF"),
    ("int", r"[-+]?(0|[1-9][0-9]{0,30})", "-+0123456789"),
    ("float", r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)", "-+.0123456789"),
    ("merge", r"<<", "<"),
):
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(f"(?:{_pattern})$"), list(_first))


def load_yaml(
    path: Path, model: type[Model], *, what: str, context: Mapping[str, Any] | None = None, max_bytes: int = MAX_BYTES
) -> Model:
    """Read and check a file. `what` names its kind, as in "a topology file", and validators are handed `context`."""
    text = read_text(path, what=what, max_bytes=max_bytes)
    try:
        root, values = _parse(text)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise LossprintError(f"{path}{line}: {problem}. {_remedy(text, error)}") from None
    except (yaml.YAMLError, ValueError):
        raise LossprintError(f"{path} is not YAML text. Give the path of {what}.") from None
    if root is None or not isinstance(values, dict):
        found = "is empty" if values is None else "has no `key: value` lines at its top level"
        raise LossprintError(f"{path} {found}. Give the path of {what}.")
    if re.fullmatch(r"[0-9]{1,9}", str(values.get("format_version"))):  # some tools put every value in quotes
        values["format_version"] = int(values["format_version"])
    _check_version(path, model, values.get("format_version"))
    try:
        return model.model_validate(values, context=context)
    except ValidationError as error:
        raise LossprintError(_explain(path, root, model, error)) from None


def _parse(text: str) -> tuple[yaml.Node | None, Any]:
    _check_size(text)
    loader = _Loader(text)
    root = loader.get_single_node()
    if root is None:
        return None, None
    _check_keys(root, set())
    return root, loader.construct_document(root)


def _remedy(text: str, error: yaml.MarkedYAMLError) -> str:
    """The parser's own words do not show the characters that come with pasted text."""
    number = error.problem_mark.line if error.problem_mark else 0
    nearby = "\n".join(text.split("\n")[max(number - 1, 0) : number + 1])
    return next((remedy for found, remedy in _PASTED.items() if found in nearby), "Correct the YAML there.")


def _refuse(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _check_size(text: str) -> None:
    """Walk the events, which takes neither recursion nor memory, before anything is built from them."""
    count = 0
    anchored: dict[str | None, tuple[int, int]] = {}  # the size and height of each finished value
    opened: list[tuple[str | None, int]] = []  # the anchor of each open collection, and the count at its start
    heights = [0]
    for event in yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if tag := getattr(event, "tag", None):
            raise _refuse(f"tags such as {tag.replace(_TAG, '!!')} are not read", event.start_mark)
        if isinstance(event, yaml.CollectionStartEvent):
            anchored.pop(event.anchor, None)
            opened.append((event.anchor, count))
            heights.append(0)
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), height = opened.pop(), heights.pop() + 1
            anchored[anchor] = (count - before, height)
            heights[-1] = max(heights[-1], height)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = (1, 0)
            count += 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise _refuse(f"the alias *{event.anchor} names no value that ends before it", event.start_mark)
            size, height = anchored[event.anchor]
            count += size
            heights[-1] = max(heights[-1], height)
        if len(opened) + heights[-1] > MAX_DEPTH:
            raise _refuse(f"values are nested more than {MAX_DEPTH} deep", event.start_mark)
        if count > MAX_VALUES:
            raise _refuse(f"the file holds more than {MAX_VALUES:,} values, aliases included", event.start_mark)


def _check_keys(node: yaml.Node, seen: set[int]) -> None:
    """PyYAML would silently keep the last of two equal keys."""
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_keys(item, seen)
    elif isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _refuse("a key must be a plain word. Put text that has braces in quotes", key.start_mark)
            if key.value in lines:
                raise _refuse(f"the key `{key.value}` is already on line {lines[key.value]}", key.start_mark)
            lines[key.value] = key.start_mark.line + 1
            _check_keys(value, seen)


def _check_version(path: Path, model: type[BaseModel], version: object) -> None:
    """A newer file would otherwise be reported as a list of unknown keys."""
    field = model.model_fields.get("format_version")
    known = [number for number in get_args(field.annotation) if isinstance(number, int)] if field else []
    if known and isinstance(version, int) and version > max(known):
        raise LossprintError(
            f"{path} has format_version {version}, and this lossprint reads up to {max(known)}. Upgrade lossprint."
        )


def _explain(path: Path, root: yaml.Node, model: type[BaseModel], error: ValidationError) -> str:
    problems: dict[str, tuple[int, str]] = {}
    details = error.errors(include_url=False)
    for detail in details:
        location, cause = detail["loc"], detail.get("ctx", {}).get("error")
        if detail["type"] == "too_short" and any(_is_below(other["loc"], location) for other in details):
            continue  # pydantic counts only the items that passed
        if isinstance(cause, KeyedError):
            location += cause.location
        line, key = _locate(root, location)
        if detail["type"] == "missing":
            message = f"the key `{location[-1]}` is missing"
        elif detail["type"] == "extra_forbidden":
            close = difflib.get_close_matches(str(location[-1]), sorted(set(_keys(model, set())) - {location[-1]}), 1)
            message = "unknown key. " + (f"Did you mean `{close[0]}`?" if close else "Remove it")
        elif detail["input"] is None:
            message = "it has no value. Give it one, or remove it"
        else:
            message = str(cause) if isinstance(cause, Exception) else _reword(detail["msg"])
        where = f"{path}, line {line}" + (f", {key}" if key else "")
        ending = "" if message.endswith((".", "?")) else "."
        problems.setdefault(where + detail["type"] + str(location[-1:]), (line, f"{where}: {message}{ending}"))
    lines = [text for _, text in sorted(problems.values())]
    more = [f"... and {len(lines) - _MAX_SHOWN} more."] if len(lines) > _MAX_SHOWN else []
    return "\n".join(lines[:_MAX_SHOWN] + more)


def _is_below(inner: Location, outer: Location) -> bool:
    return len(inner) > len(outer) and inner[: len(outer)] == outer


def _reword(message: str) -> str:
    """Pydantic speaks of Python's types."""
    message = re.sub(r"a valid dictionary( or instance of \w+)?", "`key: value` lines", message)
    message = message.replace("a valid tuple", "a list").replace("a valid string", "text. Put it in quotes")
    return re.sub(r"^(Input|String|Tuple|List|Value) ", "it ", message).replace(" after validation", "")


def _locate(node: yaml.Node, location: Sequence[str | int]) -> tuple[int, str]:
    """The line and the spelt-out key of a location. Steps that are not in the file, such as a union's, are skipped."""
    line, key = node.start_mark.line, ""
    for step in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line, key = node.start_mark.line, f"{key}[{step}]"
        elif isinstance(node, yaml.MappingNode):
            for name, value in reversed(node.value):  # merged keys come first, and the later key wins
                if name.value == str(step):
                    node, line, key = value, name.start_mark.line, f"{key}.{step}"
                    break
    return line + 1, key.removeprefix(".")


def _keys(annotation: Any, seen: set[type]) -> Iterator[str]:
    """Every key that a model, or any model within it, accepts."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel) and annotation not in seen:
        seen.add(annotation)
        for name, field in annotation.model_fields.items():
            alias = field.validation_alias
            yield str(alias.choices[0] if isinstance(alias, AliasChoices) else alias or name)
            yield from _keys(field.annotation, seen)
    for argument in get_args(annotation):
        yield from _keys(argument, seen)
