import pytest

torch = pytest.importorskip("torch")

from iriskit.training.optimiser import Muon, optimisers_for  # noqa: E402
from iriskit.training.segmenter.compact import labeller  # noqa: E402


def test_every_parameter_has_one_optimiser_and_the_head_has_adam():
    network = labeller()
    adam, muon = ({id(p) for p in each.param_groups[0]["params"]} for each in optimisers_for(network))
    assert adam | muon == set(map(id, network.parameters())) and not adam & muon
    assert id(network.head[0].weight) in adam and id(network.merge[0][0].weight) in muon


@pytest.mark.parametrize("shape", [(16, 16, 3, 3), (200, 16, 3, 3)])
def test_muon_steps_downhill_about_equally_far_in_every_direction(shape):
    torch.manual_seed(0)
    weight = torch.nn.Parameter(torch.zeros(shape).to(memory_format=torch.channels_last))
    weight.grad = torch.randn(shape) * torch.logspace(0, -1, shape[0])[:, None, None, None]
    optimiser = Muon([weight])
    optimiser.param_groups[0]["lr"] = 1
    optimiser.step()
    before, after = (torch.linalg.svdvals(each.detach().flatten(1)) for each in (weight.grad, weight))
    assert before[0] / before[-1] > 8 and after[0] / after[-1] < 2.5
    assert (weight * weight.grad).sum() < 0
