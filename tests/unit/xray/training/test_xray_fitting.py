"""Tests of the loss and the training loop, on a member with a frozen 1×1 convolution as its tail."""

import numpy as np
import pytest
from scipy.special import expit

from tests.support.environment import require_xray_extra

require_xray_extra(training=True, whole_module=True)

import torch

from tbmodel.xray.artifacts import InputScaling
from tbmodel.xray.recipes import Recipe
from tbmodel.xray.training.batches import BatchLoader
from tbmodel.xray.training.fitting import Labels, compute_focal_loss, fit_member, predict_logits
from tbmodel.xray.training.network import EnsembleMember

torch.set_num_threads(1)


def build_loader(images, batch_count):
    recipe = Recipe(batch_count=batch_count, validation_interval=batch_count, learning_rate=1e-2)
    scaling = InputScaling(pixel_mean=0, pixel_sd=1, covariate_statistics={})
    return BatchLoader(images, torch.zeros_like(images), torch.nn.Identity(), scaling, recipe, 0, torch.device("cpu"))


def build_member():
    torch.manual_seed(0)
    return EnsembleMember(torch.nn.Conv2d(3, 1024, 1, stride=32).requires_grad_(False))


def test_compute_focal_loss_matches_formula_and_masks_missing_labels():
    loss = compute_focal_loss(torch.tensor([2.0, 2.0, 2.0]), torch.tensor([1, 0, torch.nan]), 2)
    probability = expit(2)
    positive_loss = -((1 - probability) ** 2) * np.log(probability)
    negative_loss = -(probability**2) * np.log(1 - probability)
    assert loss.tolist() == pytest.approx([positive_loss, negative_loss, 0], rel=1e-5)


def test_fit_member_reactivates_dead_hidden_units(tmp_path):
    tb_labels = torch.arange(200.0) % 2
    missing = torch.full((200, 8), torch.nan)
    labels = Labels(tb_labels, missing[:, :6], missing, missing[:, 0])
    loader = build_loader(tb_labels[:, None, None, None].expand(-1, 1, 64, 64), batch_count=150)
    member = build_member()
    member.hidden.bias.data.fill_(-3)
    assert (predict_logits(member, loader, labels, torch.arange(2))[:, -1] < 0).all()

    fit_member(member, loader, labels, np.arange(200) < 40, 0, tmp_path / "member.pt", show_progress=False)

    logits = predict_logits(member, loader, labels, torch.arange(2))
    assert (logits[:, -1] > 0).all()
    assert logits[1, 0] > logits[0, 0]


def test_fit_member_learns_the_sign_of_each_covariate(tmp_path):
    rng = np.random.default_rng(0)
    covariates = rng.normal(size=(1200, 8))
    signs = np.array([1, -1] * 4)
    has_tb = rng.random(1200) < expit(covariates @ signs)
    covariates[rng.random(covariates.shape) < 0.1] = np.nan
    arrays = (has_tb, np.full((1200, 6), np.nan), covariates, np.full(1200, np.nan))
    labels = Labels(*(torch.tensor(array).float() for array in arrays))
    loader = build_loader(torch.zeros(1200, 1, 64, 64), batch_count=400)
    member = build_member()

    fit_member(member, loader, labels, np.arange(1200) < 200, 0, tmp_path / "member.pt", show_progress=False)

    blank_images = torch.zeros(8, 3, 64, 64)
    logit_differences = member(blank_images, torch.eye(8)).tb - member(blank_images, -torch.eye(8)).tb
    assert (logit_differences.detach().numpy() * signs > 0.3).all()
