"""The surface that the code declares: functions, classes, commands and their arguments."""

import inspect
from enum import Enum, EnumType
from importlib import import_module
from typing import Literal, get_args, get_origin

import typer.main

import lossprint
from lossprint.cli.app import build
from lossprint.workflows.validate import ENGINES

_LAB_PATH = ("rate_bps", "rtt_s", "queue_packets", "loss", "congestion_control", "seed")
"""Its other fields are internal."""


def arguments(subject, function):
    """Each argument's place if it can be given by place, and its name if it can be given by name."""
    words = []
    for place, each in enumerate(inspect.signature(function).parameters.values(), start=1):
        default = _default(each.default, required=each.default is each.empty)
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            words.append(f"{place}:{each.name}{default}")
        if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD):
            words.append(f"{each.name}{default}")
        words += {each.VAR_POSITIONAL: ["*"], each.VAR_KEYWORD: ["**"]}.get(each.kind, [])
    return {f"python {subject}()": words}


def _default(value, *, required):
    return "" if required else f"={value.value if isinstance(value, Enum) else value!r}"


def python():
    surface = {}
    for prefix, module in (
        ("", lossprint),
        ("formulas.", import_module("lossprint.formulas")),
        ("dags.", import_module("lossprint.dags")),
    ):
        surface[f"python {module.__name__}"] = sorted(module.__all__)
        for name in module.__all__:
            thing = getattr(module, name)
            if name == "LabPath":
                fields = {key: thing.model_fields[key] for key in _LAB_PATH if key in thing.model_fields}
                surface["python LabPath()"] = [
                    key + _default(field.default, required=field.is_required()) for key, field in fields.items()
                ]
            elif isinstance(thing, type) and issubclass(thing, BaseException):
                surface[f"python {name} is a"] = [base.__name__ for base in thing.__mro__[1:-2]]
            else:
                surface |= arguments(prefix + name, thing)
    return surface


def commands(command=None, name="lossprint"):
    command = command or typer.main.get_command(build())
    surface, place = {name: []}, 0
    for each in command.params:
        default = _default(each.default, required=each.required)
        if each.param_type_name == "argument":
            place += 1
            surface[name].append(f"{place}{'...' * (each.nargs == -1)}{default}")
            continue
        surface[name] += [f"{flag}{'...' * each.multiple}{default}" for flag in (*each.opts, *each.secondary_opts)]
        if choices := list(ENGINES) if each.name == "engine" else _choices(each.type_descriptor.annotation):
            surface[f"{name} {max(each.opts, key=len)}"] = choices
    for word, child in getattr(command, "commands", {}).items():
        surface |= commands(child, f"{name} {word}")
    return surface


def _choices(annotation):
    if isinstance(annotation, EnumType):
        return [member.value for member in annotation]
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


def declared():
    return python() | commands()
