"""The parts of each release's surface that take traffic or a simulator to see. The DAGs' part is with the DAGs."""

import pytest

from tests.support.surface import broken_promises, produced


@pytest.mark.lab
@pytest.mark.needs("iperf3", "tcpdump")
def test_a_lab_a_measurement_and_a_checkup_still_give_all_that_they_gave(tmp_path):
    assert broken_promises("traffic", produced.from_traffic(tmp_path)) == []


@pytest.mark.needs("ns")
def test_a_validation_and_a_study_still_give_all_that_they_gave(tmp_path):
    assert broken_promises("simulators", produced.from_simulators(tmp_path)) == []
