"""Runs the named benchmarks, or all of them, one after another so that none disturbs the next."""

import subprocess
import sys
from pathlib import Path


def main() -> int:
    files = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    known = [file.stem for file in files if '__name__ == "__main__"' in file.read_text()]
    known += sorted(file.parent.name for file in Path(__file__).parent.glob("*/__main__.py"))
    if unknown := [name for name in sys.argv[1:] if name not in known]:
        sys.exit(f"There is no benchmark {unknown[0]!r}. Choose from {', '.join(known)}.")
    missed = []
    for name in sys.argv[1:] or known:
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
            missed.append(name)
    print(f"\nMissed a target: {', '.join(missed)}" if missed else "\nEvery target was met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
