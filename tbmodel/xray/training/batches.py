"""Data augmentation, and batches of trunk features for the ensemble members."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from tbmodel.language import _
from tbmodel.xray.artifacts import InputScaling
from tbmodel.xray.recipes import Recipe
from tbmodel.xray.training.network import normalise_batch

FEATURE_STRIDE = 32  # input pixels per cell of the activation map
MAX_VIEWS_PER_IMAGE = 16


def augment_batch(images: Tensor, masks: Tensor, recipe: Recipe, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Apply one random rotation, shift and zoom to each image and its mask, both of shape `(n, 1, size, size)`.

    Images are never flipped. If the recipe specifies it, gamma, sharpness and noise are also randomised.
    """

    def sample_uniform(bound: float) -> Tensor:
        """Return one value in [-bound, bound) per image."""
        return ((2 * torch.rand(len(images), generator=generator) - 1) * bound).to(images.device)

    if recipe.uses_intensity_augmentation:
        log_gamma = sample_uniform(0.5)[:, None, None, None]
        sharpness = sample_uniform(0.8)[:, None, None, None]
        noise_scale = sample_uniform(0.015)[:, None, None, None]
        images = images.clamp(0, 1) ** log_gamma.exp()
        noise = torch.randn(images.shape, generator=generator).to(images.device)
        high_frequencies = images - functional.avg_pool2d(images, 3, 1, 1)
        images = images + sharpness * high_frequencies + noise_scale * noise
    angle = sample_uniform(math.radians(recipe.max_rotation))
    zoom = 1 + sample_uniform(recipe.max_zoom)
    x_shift = sample_uniform(2 * recipe.max_shift)  # the sampling grid spans [-1, 1]
    y_shift = sample_uniform(2 * recipe.max_shift)
    cos = angle.cos() / zoom
    sin = angle.sin() / zoom
    affine_matrices = torch.stack([cos, -sin, x_shift, sin, cos, y_shift], dim=1).view(-1, 2, 3)
    grid = functional.affine_grid(affine_matrices, list(images.shape), align_corners=False)
    transformed = functional.grid_sample(torch.cat([images, masks], dim=1), grid, align_corners=False)
    return transformed[:, :1], transformed[:, 1:]


class BatchLoader:
    """A source of trunk features by row index. A frozen trunk's features are cached in memory for all members."""

    def __init__(
        self,
        images: Tensor,
        masks: Tensor,
        trunk: nn.Module,
        scaling: InputScaling,
        recipe: Recipe,
        seed: int,
        device: torch.device,
    ) -> None:
        self.images = images
        self.masks = masks
        self.scaling = scaling
        self.recipe = recipe
        self.device = device
        self.seed = seed
        self.trunk = trunk.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self._view_cache: tuple[Tensor, Tensor] | None = None
        self._unaugmented_cache: dict[int, Tensor] = {}

    @torch.no_grad()
    def _run_trunk(self, images: Tensor) -> Tensor:
        batch = normalise_batch(images.to(self.device).float(), self.scaling.pixel_mean, self.scaling.pixel_sd)
        return self.trunk(batch)

    def _generate_views(self, rows: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Augment `rows` without the cache, and return their features and lesion targets."""
        images = self.images[rows].to(self.device).float()
        masks = self.masks[rows].to(self.device).float()
        images, masks = augment_batch(images, masks, self.recipe, generator)
        # A cell's target reaches 1 when lesions cover a third of it.
        lesion_targets = (3 * functional.avg_pool2d(masks, FEATURE_STRIDE)).clamp(0, 1)
        return self._run_trunk(images), lesion_targets

    def cache_views(self, show_progress: bool) -> None:
        """Precompute about `recipe.cached_view_count` augmented views in float16, unless they are already cached."""
        if self._view_cache is not None or not self.recipe.cached_view_count:
            return
        image_count = len(self.images)
        generator = torch.Generator().manual_seed(self.seed)
        views_per_image = min(MAX_VIEWS_PER_IMAGE, max(1, self.recipe.cached_view_count // image_count))
        view_count = image_count * views_per_image
        chunks = torch.arange(view_count).split(2)
        for view_indices in tqdm(chunks, _("Frozen blocks"), leave=False, mininterval=1, disable=not show_progress):
            features, lesion_targets = self._generate_views(view_indices % image_count, generator)
            if self._view_cache is None:
                self._view_cache = (
                    torch.empty(view_count, *features.shape[1:], dtype=torch.half),
                    torch.empty(view_count, *lesion_targets.shape[1:], dtype=torch.half),
                )
            cached_features, cached_targets = self._view_cache
            cached_features[view_indices] = features.half().cpu()
            cached_targets[view_indices] = lesion_targets.half().cpu()

    def get_augmented_batch(self, rows: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Return the features of one random view per row, and a lesion target in [0, 1] per activation map cell."""
        if self._view_cache is None:
            return self._generate_views(rows, generator)
        cached_features, cached_targets = self._view_cache
        image_count = len(self.images)
        views_per_image = len(cached_features) // image_count
        view_indices = rows + image_count * torch.randint(views_per_image, rows.shape, generator=generator)
        features = cached_features[view_indices].to(self.device).float()
        lesion_targets = cached_targets[view_indices].to(self.device).float()
        return features.contiguous(memory_format=torch.channels_last), lesion_targets

    def get_unaugmented_batch(self, rows: Tensor) -> Tensor:
        """Return the features of the original images in `rows`."""
        if not self.recipe.has_shared_trunk:
            return self._run_trunk(self.images[rows])
        for row in rows.tolist():
            if row not in self._unaugmented_cache:
                self._unaugmented_cache[row] = self._run_trunk(self.images[row : row + 1]).cpu()
        return torch.cat([self._unaugmented_cache[row] for row in rows.tolist()]).to(self.device)
