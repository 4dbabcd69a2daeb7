"""A Python module for Mininet, whose own `loss` option is independent and acts in both directions."""

from lossprint.models.export.target import Rendering, Source
from lossprint.models.export.targets.netem import netem_of


def export(source: Source) -> Rendering:
    """A function that puts netem on two interfaces, and a network that uses it."""
    netem = netem_of(source)
    files = source.fill("mininet", "path_loss.py", "example.py", netem=netem)
    return netem.rendering(files, "sudo /usr/bin/python3 example.py")
