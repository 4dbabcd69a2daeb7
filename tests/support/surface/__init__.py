"""The public surface: all that a program written against a release may rely on.

A surface maps each subject, such as a function, a command or a section of a file, to its words:

    python analyze()      1:inputs  inputs  out  seed=0     a place, required keywords, a keyword with its default
    lossprint losses      1...  --format='table'            the same for a command, whose first argument repeats
    summary.json .bursts  count  mean_size                  keys; attributes, columns and choices are alike

`python -m tests.support.surface FOLDER` records that of whichever lossprint Python imports, so the collecting code
uses public names wherever there are any.
"""

import json

from tests.support import FIXTURES

SURFACE_FILE = "surface.json"
RELEASES = sorted(file.parent for file in FIXTURES.glob(f"v*/{SURFACE_FILE}"))

NEW_DEFAULTS = {
    ("python validate()", "engine='ns2'"): "engine=None",
    ("lossprint validate", "--engine='ns2'"): "--engine=None",
    ("python study()", "engine='ns2'"): "engine=None",
    ("lossprint study", "--engine='ns2'"): "--engine=None",
    ("dag lossprint_study()", "engine='ns2'"): "engine=None",
}
"""The released defaults that were changed on purpose, and what each must now be."""


def released(release, part):
    """One part of a release's surface. The parts differ in what it takes to collect them."""
    return json.loads((release / SURFACE_FILE).read_text())[part]


def broken_promises(part, today):
    """Whatever today's surface lacks of any release's."""
    assert RELEASES
    return [f"{release.name}: {fault}" for release in RELEASES for fault in broken(released(release, part), today)]


def broken(old, new):
    """Whatever would stop a program written against the `old` surface. Additions stop none, unless required."""
    faults = []
    for subject, words in old.items():
        if subject not in new:
            faults.append(f"{subject} is gone")
            continue
        # Where several values are taken, so is one.
        offered = {form for word in new[subject] for form in (word, word.replace("...", ""))}
        offered |= set(map(_name, offered))
        lacking = [word for word in words if {word, NEW_DEFAULTS.get((subject, word))}.isdisjoint(offered)]
        faults += [f"{subject} lacks {word}" for word in lacking]
        if _takes_arguments(subject):
            required = [word for word in new[subject] if word == _name(word) and word[0] != "*"]
            faults += [
                f"{subject} now requires {word}"
                for word in required
                if not {word, word.replace("...", "")} & set(words)
            ]
    return faults


def _name(word):
    return word.partition("=")[0]


def _takes_arguments(subject):
    return subject.endswith("()") or (subject.startswith("lossprint") and " --" not in subject)


def keys(subject, *documents):
    """The keys at every level of JSON documents. `[]` stands for each item of a list."""
    found = {}

    def visit(value, place):
        if isinstance(value, list):
            for item in value:
                visit(item, f"{place}[]")
        elif isinstance(value, dict) and not place.endswith(_NAMED_BY_DATA):
            # A reason stands beside a figure only for as long as the data cannot give the figure or its interval.
            own = {key for key in value if not (key.endswith("_reason") and key.removesuffix("_reason") in value)}
            found.setdefault(f"{subject} {place or '.'}", set()).update(own)
            for key, item in value.items():
                visit(item, f"{place}.{key}")

    for document in documents:
        visit(document, "")
    return {place: sorted(names) for place, names in found.items() if names}


_NAMED_BY_DATA = (".parameters", ".sysctl", ".offloads", ".programs", ".drops")
"""Their keys depend on the family that was chosen, or on the host."""


def attributes(subject, thing, names):
    """Those of the documented attributes that a result has."""
    return {f"python {subject}": [name for name in names.split() if hasattr(thing, name)]}
