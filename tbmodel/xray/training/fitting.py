"""The training loop of one ensemble member, with checkpoint selection and resumption."""

import copy
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from tbmodel.stats.discrimination import compute_auc
from tbmodel.storage.files import write_atomically
from tbmodel.xray.recipes import Recipe
from tbmodel.xray.training.batches import BatchLoader
from tbmodel.xray.training.network import EnsembleMember, compute_lesion_logits

COVARIATE_DROPOUT_RATE = 0.2  # covariates are masked at random, so that the model learns to handle missing values
MIN_HEAD_ACTIVATION = 0.1  # below this, a hinge loss reactivates dead ReLUs, which get no gradient from the labels


class Labels(NamedTuple):
    """Training targets and covariates, with one row per image. NaN is unlabelled."""

    tb: Tensor
    findings: Tensor
    covariates: Tensor
    outline_weights: Tensor  # 1, or NaN if the image's lesions are not annotated


def compute_focal_loss(logits: Tensor, labels: Tensor, gamma: float) -> Tensor:
    """Return the elementwise focal loss, which is cross-entropy if `gamma` is 0. The loss of a NaN label is 0."""
    loss = functional.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), reduction="none")
    if gamma != 0:
        true_class_probability = (-loss).exp()
        loss = (1 - true_class_probability) ** gamma * loss
    return loss.masked_fill(labels.isnan(), 0)


def _compute_batch_loss(
    member: EnsembleMember, loader: BatchLoader, labels: Labels, rows: Tensor, generator: torch.Generator
) -> Tensor:
    """Return the weighted sum of the TB, head activation, findings and outline losses on an augmented batch."""
    recipe = loader.recipe
    features, lesion_targets = loader.get_augmented_batch(rows, generator)
    batch_labels = Labels(*(tensor[rows].to(loader.device) for tensor in labels))
    is_dropped = torch.rand(batch_labels.covariates.shape, generator=generator) < COVARIATE_DROPOUT_RATE
    output = member(features, batch_labels.covariates.masked_fill(is_dropped.to(loader.device), torch.nan))
    lesion_targets = lesion_targets * batch_labels.outline_weights[:, None, None, None]
    outline_losses = compute_focal_loss(compute_lesion_logits(output.activation), lesion_targets, 0)
    return (
        recipe.tb_weight * compute_focal_loss(output.tb, batch_labels.tb, recipe.focal_gamma).mean()
        + recipe.tb_weight * (MIN_HEAD_ACTIVATION - output.drive).relu().mean()
        + compute_focal_loss(output.findings, batch_labels.findings, recipe.focal_gamma).sum(dim=1).mean()
        + recipe.outline_weight * outline_losses.mean()
    )


@torch.no_grad()
def predict_logits(member: EnsembleMember, loader: BatchLoader, labels: Labels, rows: Tensor) -> np.ndarray:
    """Return the TB logit, six finding logits and `MemberOutput.drive` of unaugmented `rows`, shape `(n, 8)`."""
    member.eval()
    batch_results = []
    for batch_rows in rows.split(loader.recipe.batch_size):
        output = member(loader.get_unaugmented_batch(batch_rows), labels.covariates[batch_rows].to(loader.device))
        tb_logits = output.by_region if loader.recipe.uses_region_score else output.tb
        batch_results.append(torch.column_stack([tb_logits, output.findings, output.drive]))
    return torch.cat(batch_results).double().cpu().numpy()


def _compute_learning_rate(recipe: Recipe, step: int) -> float:
    """Return the rate at the zero-based `step`: linear warm-up, and halving every `recipe.halving_interval` steps."""
    warmup_factor = min(1, (step + 1) / recipe.warmup_steps)
    return recipe.learning_rate * warmup_factor / 2 ** (step // recipe.halving_interval)


def _compute_validation_score(member: EnsembleMember, loader: BatchLoader, labels: Labels, rows: Tensor) -> float:
    """Return the AUC on `rows`, minus 1 if the head is inactive for any image, so that such a checkpoint ranks last."""
    logits = predict_logits(member, loader, labels, rows)
    auc = compute_auc(labels.tb[rows].numpy() == 1, logits[:, 0])
    has_inactive_head = (logits[:, -1] <= 0).any()
    return auc - 1 if has_inactive_head else auc


def fit_member(
    member: EnsembleMember,
    loader: BatchLoader,
    labels: Labels,
    is_validation: np.ndarray,
    seed: int,
    checkpoint_path: Path,
    show_progress: bool,
) -> EnsembleMember:
    """Train `member` in place on the rows outside `is_validation`, and return it with its best-scoring weights.

    The state is saved to `checkpoint_path` after each validation, and training resumes from that file if it exists.
    """
    recipe = loader.recipe
    member.to(loader.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.Adam(member.parameters(), weight_decay=recipe.weight_decay, fused=True)
    training_rows = torch.from_numpy(np.flatnonzero(~is_validation))
    validation_rows = torch.from_numpy(np.flatnonzero(is_validation))
    start_step = 0
    best_score = -1.0
    best_state = member.state_dict()
    if checkpoint_path.is_file():
        checkpoint = torch.load(checkpoint_path, loader.device, weights_only=True)
        start_step, best_score, best_state, member_state, optimiser_state = checkpoint
        member.load_state_dict(member_state)
        optimiser.load_state_dict(optimiser_state)
    if start_step < recipe.batch_count:
        loader.cache_views(show_progress)

    # All randomness derives from `seed` and the step, so a resumed run equals an uninterrupted one.
    generator = torch.Generator().manual_seed(seed)
    epoch_count = recipe.batch_count * recipe.batch_size // len(training_rows) + 1
    epochs = [training_rows[torch.randperm(len(training_rows), generator=generator)] for _epoch in range(epoch_count)]
    rows_by_step = torch.cat(epochs).split(recipe.batch_size)
    for step in trange(
        start_step, recipe.batch_count, desc=checkpoint_path.stem, leave=False, mininterval=1, disable=not show_progress
    ):
        optimiser.param_groups[0]["lr"] = _compute_learning_rate(recipe, step)
        optimiser.zero_grad()
        generator.manual_seed(seed + 1 + step)
        member.train()
        loss = _compute_batch_loss(member, loader, labels, rows_by_step[step], generator)
        loss.backward()
        optimiser.step()
        completed_steps = step + 1
        if completed_steps % recipe.validation_interval == 0 or completed_steps == recipe.batch_count:
            score = _compute_validation_score(member, loader, labels, validation_rows)
            if score >= best_score:
                best_score = score
                best_state = copy.deepcopy(member.state_dict())
            buffer = io.BytesIO()
            torch.save((completed_steps, best_score, best_state, member.state_dict(), optimiser.state_dict()), buffer)
            write_atomically(checkpoint_path, buffer.getvalue())
    member.load_state_dict(best_state)
    return member
