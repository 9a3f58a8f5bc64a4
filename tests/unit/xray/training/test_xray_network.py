"""Tests of the torch network."""

from tests.support.environment import require_xray_extra

require_xray_extra(training=True, whole_module=True)

import torch

from tbmodel.xray.training.network import EnsembleMember, build_densenet, split_densenet

torch.set_num_threads(1)


def test_split_densenet_preserves_the_output():
    layers = build_densenet().eval()
    images = torch.randn(2, 3, 64, 64)
    trunk, tail = split_densenet(layers, has_shared_trunk=True)
    assert torch.allclose(tail(trunk(images)), layers(images), atol=1e-4)


def test_activation_map_equals_gradient_times_features():
    member = EnsembleMember(torch.nn.Identity())
    features = torch.rand(2, 1024, 3, 3, requires_grad=True)
    output = member(features, torch.randn(2, 8))
    (gradient,) = torch.autograd.grad(output.tb.sum(), features)
    assert torch.allclose(output.activation[:, 0], 9 * (gradient * features).sum(dim=1), atol=1e-5)


def test_member_distinguishes_missing_covariates_from_zero():
    torch.manual_seed(0)
    member = EnsembleMember(torch.nn.Identity())
    features = torch.rand(1, 1024, 2, 2)
    assert member(features, torch.zeros(1, 8)).tb != member(features, torch.full((1, 8), torch.nan)).tb
