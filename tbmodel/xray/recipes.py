"""Training hyperparameters of the X-ray ensemble."""

import math
from typing import Self

from tbmodel.storage.serialization import SerializableModel, stored_as

MEMBER_COUNT = 5


class Recipe(SerializableModel):
    """Hyperparameters for training one ensemble member. The defaults are CheXaid's; intervals are in batches."""

    image_size: int = stored_as("size", default=320)
    batch_size: int = stored_as("batch", default=16)
    batch_count: int = stored_as("batches", default=2048)
    validation_interval: int = stored_as("check_every", default=512)
    learning_rate: float = 1e-4
    warmup_steps: int = stored_as("warm_up", default=1)
    halving_interval: int = stored_as("halve_every", default=500)  # of the learning rate
    weight_decay: float = 1e-4
    focal_gamma: float = 2.0
    tb_weight: float = 6.0
    max_rotation: float = stored_as("rotation", default=25.0)  # degrees
    max_shift: float = stored_as("shift", default=0.25)  # fraction of the side length
    max_zoom: float = stored_as("zoom", default=0.25)

    # The remaining fields are extensions to the paper, used by the CPU recipe.
    # Freeze the first three dense blocks and share them between the members.
    has_shared_trunk: bool = stored_as("shared_trunk", default=False)
    # The total number of augmented views whose trunk features are computed once and cached.
    cached_view_count: int = stored_as("stored_views", default=0)
    uses_equalisation: bool = stored_as("equalise", default=False)
    uses_intensity_augmentation: bool = stored_as("vary_tone", default=False)
    # Score the most abnormal regions instead of the whole image. Requires lesion outlines.
    uses_region_score: bool = stored_as("by_region", default=False)
    outline_weight: float = 30.0  # weight of the loss between the activation map and the lesion outlines, if any

    def rescale_schedule(self, batch_count: int) -> Self:
        """Return a copy that trains each member for `batch_count` batches, with the schedule scaled in proportion."""

        def rescale_count(count: int) -> int:
            return math.ceil(count * batch_count / self.batch_count)

        return self.model_copy(
            update={
                "batch_count": batch_count,
                "validation_interval": rescale_count(self.validation_interval),
                "warmup_steps": rescale_count(self.warmup_steps),
                "halving_interval": rescale_count(self.halving_interval),
                "cached_view_count": rescale_count(self.cached_view_count),
            }
        )


RECIPES = {
    "full": Recipe(),
    "cpu": Recipe(
        batch_count=500,
        validation_interval=50,
        learning_rate=1e-3,
        warmup_steps=20,
        halving_interval=125,
        max_rotation=10,
        max_shift=0.1,
        max_zoom=0.15,
        has_shared_trunk=True,
        cached_view_count=7500,
        uses_equalisation=True,
        uses_intensity_augmentation=True,
        uses_region_score=True,
    ),
}
