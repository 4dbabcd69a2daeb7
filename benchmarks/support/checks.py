"""A table of checks that prints each row as soon as it is known."""


class Checks:
    """`checks.add("what", "measured", passed)` for each, and `sys.exit(checks.missed)` at the end."""

    def __init__(self) -> None:
        self.missed = False
        print("| Check | Measured | Met |\n|---|---|---|", flush=True)

    def add(self, what: str, measured: object, met: bool) -> None:
        self.missed |= not met
        print(f"| {what} | {measured} | {'yes' if met else 'NO'} |", flush=True)
