"""Runs the commands that a page of the manual shows.

Blocks fenced as `sh` and `python` are run in order. Commands that cannot run in a test are fenced as `console`.
"""

import os
import re
import subprocess
import sys

from tests.support import LOSSPRINT, ROOT


def blocks(page):
    """The page's runnable blocks, as (language, code)."""
    return re.findall(r"^```(sh|python)\n(.*?)^```$", (ROOT / page).read_text(), flags=re.MULTILINE | re.DOTALL)


def follow(page, folder, env=None):
    """Run the page's blocks in `folder`, which gets a link to `examples/`, and return all that they print."""
    if not (folder / "examples").exists():
        (folder / "examples").symlink_to(ROOT / "examples")
    env = os.environ | (env or {})
    env["PATH"] = f"{LOSSPRINT.parent}{os.pathsep}{env['PATH']}"
    printed = []
    for language, code in blocks(page):
        shell = ["bash", "-euo", "pipefail", "-c"] if language == "sh" else [sys.executable, "-c"]
        done = subprocess.run([*shell, code], cwd=folder, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{page}:\n{code}\n{done.stdout}\n{done.stderr}"
        printed.append(done.stdout)
    assert printed, f"{page} shows no commands"
    return "".join(printed)
