import pytest

from lossprint.analysis.diagnosis.features import bottleneck
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.analysis.variation.capacity import capacity_over_time
from lossprint.analysis.variation.delay import delay_of_transfers
from lossprint.workflows.path.inputs import load_transfers
from tests.support.recordings import RECORDINGS


@pytest.mark.parametrize("name", RECORDINGS)
def test_neither_its_own_queue_nor_other_traffic_makes_a_steady_link_vary(name):
    timelines = [Timeline(transfer) for transfer in load_transfers(RECORDINGS[name].sender)]
    link = bottleneck.describe(timelines, *bottleneck.capacity([*map(bottleneck.drain, timelines)]), [])
    delay = delay_of_transfers(timelines, link)
    assert capacity_over_time(timelines) is None
    assert not (delay and delay.varies)
