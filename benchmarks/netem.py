"""Runs the examples of the netem and Mininet exports unchanged, and sets their TCP beside the same model in the lab."""

import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lossprint
from benchmarks.support.checks import Checks
from benchmarks.support.guest import Guest
from lossprint.models.loss.file import build_model
from lossprint.schema.model import PathFacts

TARGET = 0.10
PATH = PathFacts(capacity_bps=8e6, base_rtt_s=0.05, queue_packets=50)
LIMITS = {
    "the link": (build_model("bernoulli", path=PATH, loss_probability=1e-6), 30),
    "loss": (build_model("gilbert", path=PATH, loss_after_delivery=0.008, loss_after_loss=0.3), 240),
}
EXAMPLES = """
(cd netem; sh example.sh {seconds} > printed.txt) &
(cd mininet; python3 example.py {seconds} > printed.txt)
wait $!
"""


def goodput_bps(printed: str) -> float:
    figure, prefix = re.findall(r"([\d.]+) ([KM])bits/sec +receiver", printed)[0]
    return float(figure) * {"K": 1e3, "M": 1e6}[prefix]


def in_lab(model: Path, seconds: int) -> float:
    server, client = "iperf3 -s -1 > /dev/null", f"iperf3 -c {{receiver}} -C reno -t {seconds}".split()
    command = [Path(sys.executable).with_name("lossprint"), "lab", "run", model, "--server", server, "--", *client]
    return goodput_bps(subprocess.check_output(command, text=True))


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        guest, folder = Guest(Path(scratch)), Path(scratch, "exports")
        print(f"The guest runs Linux {guest.version}.\n")
        checks = Checks()
        for limit, (model, seconds) in LIMITS.items():
            targets = ("netem", "mininet")
            for target in targets:
                lossprint.export(model, to=target, out=folder / target)
            model.save(folder / "model.json")
            lab = pool.submit(in_lab, folder / "model.json", seconds)
            guest.run(EXAMPLES.format(seconds=seconds), folder)
            for target in targets:
                goodput = goodput_bps((folder / target / "printed.txt").read_text())
                error = goodput / lab.result() - 1
                measured = f"{goodput / 1e6:.2f} Mb/s, {error:+.1%} from the lab's {lab.result() / 1e6:.2f}"
                checks.add(f"{target}, limited by {limit}", measured, abs(error) <= TARGET)
    return int(checks.missed)


if __name__ == "__main__":
    sys.exit(main())
