"""Building the kernel, from stand-ins for Linux's source. `make test` builds the real one."""

import tarfile

import pytest

import lossprint
from lossprint.base.errors import LossprintError
from lossprint.base.files import cache_folder
from lossprint.collectors.lab.virtual_time import build
from lossprint.collectors.lab.virtual_time.kernel import kernel_path
from tests.support import invoke

pytestmark = [pytest.mark.virtual, pytest.mark.needs("make", "gcc", "flex", "bison", "bc")]

CONFIGURE = "allnoconfig:\n\tcp $(KCONFIG_ALLCONFIG) .config\n"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(build, "_ROOM_BYTES", 1e6)


def tarball(folder, makefile, others=("net/Makefile", "arch/um/Kconfig")):
    for name in ("Makefile", *others):
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "source" / name).write_text(makefile if name == "Makefile" else "")
    with tarfile.open(folder / "linux.tar.gz", "w:gz") as packed:
        packed.add(folder / "source", "linux-6.12")
    return folder / "linux.tar.gz"


def test_a_build_has_our_part_in_it_and_is_kept_for_next_time(tmp_path):
    source = tarball(tmp_path, f"{CONFIGURE}linux:\n\tcat net/Makefile net/lossprint/Kbuild >linux\n")
    kernel = lossprint.build_kernel(source)
    assert kernel.read_text().split() == ["obj-y", "+=", "lossprint/", "obj-y", "+=", "link.o", "controls.o"]
    assert lossprint.build_kernel() == kernel == kernel_path()
    assert [path for path in cache_folder().iterdir() if path.is_dir()] == []


@pytest.mark.parametrize(
    ("makefile", "words"),
    [
        ("allnoconfig:\n\ttouch .config\n", "too old to run in virtual time"),
        (CONFIGURE, "make failed.*No rule to make target"),
        (f"{CONFIGURE}linux:\n\t@echo 'link.c: error: no such type'; false\n", "make failed.*no such type"),
    ],
    ids=["old", "no target", "compiler"],
)
def test_a_build_that_fails_says_why_and_leaves_the_last_kernel(makefile, words, tmp_path):
    cache_folder().mkdir(parents=True)
    kernel_path().write_text("the last")
    with pytest.raises(LossprintError, match=f"(?s){words}.*--source"):
        lossprint.build_kernel(tarball(tmp_path, makefile))
    assert kernel_path().read_text() == "the last"
    assert [path for path in cache_folder().iterdir() if path.is_dir()] == []


def test_what_is_no_tarball_of_linux_is_refused(tmp_path):
    (tmp_path / "page.tar.xz").write_text("<html>")
    for source, words in {
        tmp_path / "absent": "is not a file",
        tmp_path / "page.tar.xz": "tar failed",
        tarball(tmp_path, "", others=["arch/um/Kconfig"]): "does not hold the source of Linux",
    }.items():
        said = " ".join(invoke("build-kernel", "--source", source, status=1).stderr.split())
        assert words in said
        assert "Give a tarball of Linux 6.12" in said


@pytest.mark.parametrize("cache", ["a space", "linux.tar.gz/below"])
def test_a_cache_that_cannot_be_built_in_is_named(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
    with pytest.raises(LossprintError, match=f"{cache}.*Set XDG_CACHE_HOME"):
        lossprint.build_kernel(tarball(tmp_path, ""))


def test_missing_tools_get_their_packages_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    with pytest.raises(LossprintError, match=r"apt-get install .*flex bison bc"):
        lossprint.build_kernel(tarball(tmp_path, ""))
