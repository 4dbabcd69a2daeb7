"""The report in a real browser."""

import json
import shutil

import pytest

import lossprint
from tests.support import ROOT
from tests.support.browser import opened

HOSTILE = "<script>x</script>"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    shutil.copytree(ROOT / "tests" / "fixtures" / "v1" / "run", folder / "run")
    record = json.loads((folder / "run" / "run.json").read_text())
    record["sender"]["host"] = record["source"] = HOSTILE
    (folder / "run" / "run.json").write_text(json.dumps(record))
    return {
        "hostile": lossprint.analyze(folder / "run", out=folder / "hostile"),
        "bursty": lossprint.analyze(ROOT / "examples" / "transfer.pcap.xz", out=folder / "bursty"),
    }


def test_the_page_opens_with_the_answer_and_every_figure_has_a_caption(pages):
    with opened(pages["bursty"].report) as page:
        assert page.locator(".answer p").all_inner_texts() == pages["bursty"].summary["answer"]
        assert page.locator("figure > svg").count() == page.locator("figcaption").count() >= 12
        assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
        assert page.pdf().startswith(b"%PDF")


def test_a_host_s_name_stays_text(pages):
    with opened(pages["hostile"].report) as page:
        assert HOSTILE in page.locator("h1").inner_text()
        assert page.locator("script").count() == 0
