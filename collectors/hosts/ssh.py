"""Hosts reached through the OpenSSH client, so that the user's own config, agent and jump hosts work."""

import hashlib
import os
import re
import shlex
import stat
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lossprint.base.programs import require_program
from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.hosts.host import ShellHost

_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=6",
    # A config written for interactive use must not give a measurement a terminal, a command or the user's agent.
    "RequestTTY=no",
    "RemoteCommand=none",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
)

_KEEP_CONNECTION_S = 5
"""Long enough for the next run of a sweep to find the connection open."""


@dataclass(frozen=True)
class SshHost(ShellHost):
    """A machine that we log in to with a key."""

    kind = "ssh"
    hostname: str
    """As given to `ssh`: a name, an address or an alias from the config."""
    user: str | None = None
    port: int | None = None
    config: Path | None = None
    address: str | None = None
    """Where test traffic goes, if not where SSH goes."""

    def command(self, argv: Sequence[str]) -> list[str]:
        # `accept-new` still refuses a key that changed. Anything laxer in the user's config is overruled.
        checking = "accept-new" if self._settings.get("stricthostkeychecking") == "accept-new" else "yes"
        options = (*_OPTIONS, f"StrictHostKeyChecking={checking}", *self._sharing())
        return [self._ssh, *(f"-o{option}" for option in options), *self._destination(), shlex.join(argv)]

    def data_address(self) -> str:
        return self.address or self._settings.get("hostname", self.hostname)

    def explain(self, stderr: str) -> RunError:
        by_hand = shlex.join(["ssh", *self._destination()])
        if re.search(r"Host key verification failed|HOST IDENTIFICATION HAS CHANGED", stderr):
            cause, what = Cause.SETUP, "its host key is unknown or has changed"
            remedy = f"Check the key with the host's owner, and accept it by running: {by_hand}"
        elif exposed := re.search(r'Load key "(.*)": bad permissions', stderr):
            cause, what = Cause.SETUP, "ssh ignores a key that other users can read"
            remedy = f"Make it private by running: {shlex.join(['chmod', '600', exposed[1]])}"
        elif re.search(r"Permission denied \(|Too many authentication failures", stderr):
            cause, what = Cause.SETUP, "it refused the login"
            remedy = (
                "Install your key there with ssh-copy-id, or name it as IdentityFile in the SSH config, so that this "
                f"asks for no password: {by_hand}"
            )
        else:
            cause, what = Cause.UNREACHABLE, stderr.strip().rpartition("\n")[2].rstrip(".") or "it did not answer"
            remedy = f"Check that the host is up and that this works: {by_hand}"
        return RunError(f"Cannot log in to {self.name}: {what}. {remedy}", cause, self.name)

    @cached_property
    def _ssh(self) -> str:
        return require_program("ssh", purpose="log in to hosts")

    def _destination(self) -> list[str]:
        words = ["-F", str(self.config)] if self.config else []
        words += ["-l", self.user] if self.user else []
        words += ["-p", str(self.port)] if self.port else []
        return [*words, "--", self.hostname]

    @cached_property
    def _settings(self) -> dict[str, str]:
        """What the user's config says of this host."""
        done = subprocess.run(
            [self._ssh, "-G", *self._destination()],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode < 0:
            raise RunError(f"ssh was killed before it could log in to {self.name}. Try again.", Cause.UNREACHABLE)
        if done.returncode:
            raise RunError(
                f"ssh cannot read its settings for {self.name}: {done.stderr.strip()} Mend the SSH config.",
                Cause.SETUP,
                self.name,
            )
        return {key: value for key, _, value in (line.partition(" ") for line in done.stdout.splitlines())}

    def _sharing(self) -> tuple[str, ...]:
        """Options that keep a connection open between runs, if there is a private place for its socket."""
        # Not TMPDIR: a socket's path has at most 107 bytes.
        folder = Path(f"/tmp/lossprint-ssh-{os.getuid()}")
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            found = folder.lstat()
        except OSError:
            return ("ControlPath=none",)
        if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
            return ("ControlPath=none",)
        # ssh's own %C would confuse hosts that differ only in their proxy or their known keys.
        key = hashlib.sha256(repr(sorted(self._settings.items())).encode()).hexdigest()[:32]
        return "ControlMaster=auto", f"ControlPath={folder / key}", f"ControlPersist={_KEEP_CONNECTION_S}"
