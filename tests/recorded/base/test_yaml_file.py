import re
from typing import Any, Literal

import pytest
from pydantic import BaseModel, ConfigDict, model_validator

from lossprint.base.errors import LossprintError
from lossprint.base.yaml_file import KeyedError, load_yaml


class Item(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str
    count: int = 1


class File(BaseModel):
    format_version: Literal[1] = 1
    items: tuple[Item, ...] = ()
    anything: Any = None

    @model_validator(mode="after")
    def _check(self):
        for number, item in enumerate(self.items):
            if item.count == 13:
                raise KeyedError(("items", number, "count"), "13 is unlucky")
        return self


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "file.yaml").write_bytes(text.encode(encoding))
        return load_yaml(tmp_path / "file.yaml", File, what="a test file")

    return load


def test_plain_values_mean_what_they_look_like(load):
    found = load("anything: [no, on, 010, 1e-3, 12:30, 2020-01-01, 7, -1.5, true, ~]").anything
    assert found == ["no", "on", "010", 0.001, "12:30", "2020-01-01", 7, -1.5, True, None]


def test_anchors_and_merges_work_in_a_file_saved_on_windows(load):
    found = load("items:\r\n- &first {name: é, count: 2}\r\n- {<<: *first, name: b}\r\n", "utf-16")
    assert found.items == (Item(name="é", count=2), Item(name="b", count=2))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
CHAIN = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("items:\n- name: a\n- name: b\n  count: many", "line 4, items[1].count: it should be a valid integer"),
        ("items:\n- name: a\n  cuont: 2", "line 3, items[0].cuont: unknown key. Did you mean `count`?"),
        ("items:\n- name: a\n- count: 2", "line 3, items[1]: the key `name` is missing."),
        ("items:\n- name: a\n  count: 13", "line 3, items[0].count: 13 is unlucky."),
        ("items: [" + "3, " * 9 + "]", "... and 4 more."),
        ("items: []\nanything: 1\nitems: []", "line 3: the key `items` is already on line 1"),
        ("a: &a {x: 1}\nb: {<<: *a, y: 1, y: 2}", "line 2: the key `y` is already on line 2"),
        ("%YAML 1.3\n---\nanything: 1", "is not YAML text"),
        ("items:\n\t- name: a", "line 2: while scanning for the next token"),
        ("items:\n\t- name: a", "Indent with spaces, not tabs"),
        ("anything:\N{NO-BREAK SPACE}1\nitems: []", "Replace the no-break spaces"),
        ("items:\n- name:", "line 2, items[0].name: it has no value"),
        ("format_version: '2'", "Upgrade"),
        ("anything: {{x}}", "line 1: a key must be a plain word"),
        ("anything: !!python/name:os.system", "line 1: tags such as !!python/name:os.system are not read"),
        ("anything: &a [*a]", "line 1: the alias *a names no value"),
        ("anything: " + "[" * 40 + "]" * 40, "nested more than 32 deep"),
        ("anything: " + "[" * 100_000, "line 1: "),
        (CHAIN, "nested more than 32 deep"),
        (BOMB, "more than 200,000 values"),
        ("anything: 1\n---\nanything: 2", "line 2: expected a single document"),
        ("anything: 1\n\0", "is not YAML text"),
        ("# nothing", "is empty. Give the path of a test file."),
        ("- 1", "has no `key: value` lines"),
        ("format_version: 2\nitems: 3", "has format_version 2, and this lossprint reads up to 1. Upgrade"),
    ],
    ids=lambda value: value[:30].replace("\0", ""),
)
def test_a_bad_file_is_explained(load, text, words):
    with pytest.raises(LossprintError, match=re.escape(words)):
        load(text)
