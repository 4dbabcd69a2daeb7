"""What a campaign reserves for its next run, after one that was slow."""

import pytest

from lossprint.campaigns.budget import Budget, LimitReachedError
from lossprint.campaigns.file import CampaignFile
from lossprint.campaigns.folder import CampaignFolder
from lossprint.campaigns.plan import Plan
from tests.support.campaigns import made_up_run, store_made_up

NEXT_RUN, _ = made_up_run(cycle=2)


def budget_after_one_megabyte(root, **settings):
    store_made_up(root, [made_up_run(sent_bytes=1_000_000)])
    file = CampaignFile.model_validate({"hosts": ["a", "b"], "paths": "mesh", "duration": "10s"} | settings)
    return Budget(Plan(file), CampaignFolder(root))


def test_a_run_without_a_cap_reserves_the_fastest_so_far(tmp_path):
    assert budget_after_one_megabyte(tmp_path).admit(NEXT_RUN).traffic_bytes == 1_000_000


def test_a_capped_run_reserves_all_that_its_cap_allows(tmp_path):
    budget = budget_after_one_megabyte(tmp_path, rate_cap="8Mb/s", expected_rate="1Mb/s")
    assert budget.admit(NEXT_RUN).traffic_bytes == 10_000_000


def test_a_slow_run_does_not_let_a_capped_one_pass_the_limit(tmp_path):
    budget = budget_after_one_megabyte(tmp_path, rate_cap="8Mb/s", limits={"traffic": "5MB"})
    with pytest.raises(LimitReachedError, match=r"needs about 10 MB.*limits\.traffic`"):
        budget.admit(NEXT_RUN)
