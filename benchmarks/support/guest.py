"""Runs a script on Debian's own kernel under QEMU, for the qdiscs that this machine's kernel may lack.

The guest has no network device. It sees this machine's files, and can write only to the folder that it is given.
"""

import lzma
import re
import shutil
import subprocess
import sys
from pathlib import Path

_NEEDS = ("qemu-system-x86_64", "apt-get")
_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "veth", "sch_netem")
_INIT = """#!/busybox sh
for module in /modules/*; do /busybox insmod "$module"; done
/busybox mkdir /host
/busybox mount -t 9p -o trans=virtio,msize=262144,cache=loose,ro host /host
/busybox mount -t 9p -o trans=virtio,msize=262144 folder /host/mnt
for each in proc:proc sysfs:sys devtmpfs:dev tmpfs:run tmpfs:tmp; do
    /busybox mount -t "${each%:*}" none "/host/${each#*:}"
done
/busybox mkdir /host/dev/pts
/busybox mount -t devpts none /host/dev/pts
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
exec /busybox switch_root /host /bin/sh -c 'cd /mnt; sh -eu script.sh > printed.txt 2>&1; echo $? > status.txt'
"""


class Guest:
    """Downloads the kernel and a static BusyBox into `home`, and installs nothing."""

    def __init__(self, home: Path) -> None:
        if not all(map(shutil.which, _NEEDS)):
            sys.exit("This needs Debian on x86-64, and: apt-get install qemu-system-x86")
        depends = subprocess.check_output(["apt-cache", "depends", "linux-image-amd64"], text=True)
        package = re.findall(r"Depends: (linux-image-\S+)", depends)[0]
        subprocess.run(["apt-get", "download", package, "busybox-static"], cwd=home, capture_output=True, check=True)
        for file in home.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", file, home / "package"], check=True)
        busybox = next((home / "package").glob("**/bin/busybox"))
        self.version = package.removeprefix("linux-image-")
        self._kernel = home / "package/boot" / f"vmlinuz-{self.version}"
        self._initrd = home / "initrd"
        self._initrd.write_bytes(_archive(home / "first-root", busybox, _modules(home / "package")))

    def run(self, script: str, folder: Path, *, limit_s: float = 1800) -> str:
        """What the script prints, run as root in `folder`."""
        (folder / "script.sh").write_text(script)
        (status := folder / "status.txt").unlink(missing_ok=True)
        share = "local,security_model=none,multidevs=remap"
        command = [
            *("qemu-system-x86_64", "-accel", "tcg", "-m", "768", "-nic", "none", "-nographic", "-no-reboot"),
            *("-kernel", self._kernel, "-initrd", self._initrd, "-append", "console=ttyS0 quiet panic=-1"),
            *("-virtfs", f"{share},mount_tag=host,path=/,readonly=on"),
            *("-virtfs", f"{share},mount_tag=folder,path={str(folder).replace(',', ',,')}"),
        ]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=limit_s, check=False)
        if not status.exists():
            sys.exit(f"The guest did not run the script:\n{(done.stdout + done.stderr).decode(errors='replace')}")
        printed = (folder / "printed.txt").read_text()
        if int(status.read_text()):
            sys.exit(f"The script failed in the guest:\n{printed}")
        return printed


def _modules(package: Path) -> list[bytes]:
    """Those that the guest needs and the kernel does not hold, each after those that it depends on."""
    files = {file.name.split(".")[0].replace("-", "_"): file for file in package.rglob("*.ko*")}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in files and name not in ordered:
            code = files[name].read_bytes()
            code = lzma.decompress(code) if files[name].suffix == ".xz" else code
            for needed in re.findall(rb"\0depends=([^\0]*)", code)[0].decode().split(","):
                add(needed.replace("-", "_"))
            ordered[name] = code

    for name in _MODULES:
        add(name)
    return list(ordered.values())


def _archive(root: Path, busybox: Path, modules: list[bytes]) -> bytes:
    (root / "modules").mkdir(parents=True)
    for number, code in enumerate(modules):
        (root / f"modules/{number:02}.ko").write_bytes(code)
    shutil.copy(busybox, root)
    (root / "init").write_text(_INIT)
    (root / "init").chmod(0o755)
    names = "\n".join(str(file.relative_to(root)) for file in sorted(root.rglob("*"))).encode()
    pack = [busybox, "cpio", "-o", "-H", "newc"]
    return subprocess.run(pack, cwd=root, input=names, capture_output=True, check=True).stdout
