"""A fresh checkout in a fresh container. `python -m tests.containers.install.bare make test` runs a command there."""

import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from lossprint.collectors.lab.real_time.support import CONTAINER_OPTIONS
from tests.containers.images import debian, docker, run
from tests.support import ROOT, SHARED


def apt(*packages):
    return f"apt-get update -qq && apt-get install -y -qq --no-install-recommends {' '.join(packages)} >/dev/null"


def repository(folder):
    """A repository of one commit that holds the checkout as it is now, without anything that was built."""
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")[:-1]:
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name, follow_symlinks=False)
    folder.chmod(0o755)  # As a clone is. A temporary folder is private.
    someone = "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"
    for words in (["init"], ["add", "--all", "--force"], [*someone, "commit", "--message", "As it is now"]):
        run("git", *words, cwd=folder)
    return folder


class Container:
    def __init__(self):
        self.name = f"lossprint-test-install-{secrets.token_hex(4)}"

    def shell(self, script):
        return docker("exec", self.name, "sh", "-ec", script)

    def put(self, source, place):
        docker("cp", source, f"{self.name}:{place}")

    def get(self, source, place):
        docker("cp", f"{self.name}:{source}", place)
        return place

    @contextmanager
    def restarted(self, *options):
        """Another container with this one's files."""
        try:
            docker("commit", self.name, self.name)
            with started(self.name, *options) as again:
                yield again
        finally:
            docker("rmi", self.name, check=False)


@contextmanager
def started(image, *options):
    box = Container()
    try:
        docker("run", "--detach", "--init", "--name", box.name, *options, image, "sleep", "infinity")
        yield box
    finally:
        docker("rm", "--force", "--volumes", box.name, check=False)


@contextmanager
def with_only_make(source, *options):
    """A bare Debian with `make`, which is all that the README asks for, and the checkout in /lossprint."""
    with started(debian(), *options) as box:
        box.put(source, "/lossprint")
        box.shell(apt("make"))
        yield box


def main():
    """The container may make labs. The virtual engine runs its guests' code from /dev/shm."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    shared = ["--volume", f"{SHARED.resolve()}:/shared:ro"] if SHARED.is_dir() else []
    options = *CONTAINER_OPTIONS.split(), "--tmpfs", "/dev/shm:exec", *shared
    with tempfile.TemporaryDirectory() as scratch, with_only_make(repository(Path(scratch)), *options) as box:
        return subprocess.call(["docker", "exec", "--workdir", "/lossprint", box.name, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
