"""The Rust core."""

__version__: str

def check_queue(options: str) -> None:
    """Raise ValueError unless the JSON describes a queue discipline."""

class Link:
    """The lab's link, running in a thread of its own on this network namespace's interfaces."""

    DROP_COLUMNS: str
    def __init__(self, spec: str) -> None: ...
    def set_up(self, host: int, up: bool) -> None: ...
    def report(self) -> str: ...
    def take_drops(self) -> str: ...

def chain_log_likelihoods(states: int, chain: object, gaps: object) -> bytes:
    """The log-likelihood of each gap under a hidden chain, as doubles. Both inputs are arrays of doubles."""
