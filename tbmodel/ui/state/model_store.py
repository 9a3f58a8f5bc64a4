"""The models that one session has trained or uploaded, and its training job."""

import secrets
from dataclasses import dataclass, field

from tbmodel.artifacts.bundle import Bundle
from tbmodel.jobs.queue import TrainingJob

PRIVATE_MODEL_PREFIX = "yours-"
MAX_PRIVATE_MODELS = 5


@dataclass(slots=True)
class ModelStore:
    """Private bundles, which no other session can select, and the state of the training form."""

    bundles: dict[str, Bundle] = field(default_factory=dict)  # oldest first
    saved_names: dict[str, str] = field(default_factory=dict)  # private name -> catalog name, for saved bundles
    task: str = "train"  # "train", "validate" or "update"
    input_texts: dict[str, str] = field(default_factory=dict)  # the unparsed "population" input
    job: TrainingJob | None = None

    @property
    def has_active_job(self) -> bool:
        """Whether a training job is queued or running."""
        return self.job is not None and not self.job.is_finished

    def add_bundle(self, bundle: Bundle, selected_name: str) -> str:
        """Store `bundle` if it is new, and return its name. The name is random, because it appears in the URL.

        The oldest bundles are evicted to stay within MAX_PRIVATE_MODELS, except `bundle` and `selected_name`.
        """
        name = next((name for name, stored_bundle in self.bundles.items() if stored_bundle is bundle), None)
        if name is None:
            name = PRIVATE_MODEL_PREFIX + secrets.token_hex(4)
        self.bundles[name] = bundle
        protected_names = (name, selected_name)
        evictable_names = [stored_name for stored_name in self.bundles if stored_name not in protected_names]
        retained_count = MAX_PRIVATE_MODELS - len(protected_names)
        for evicted_name in evictable_names[:-retained_count]:
            del self.bundles[evicted_name]
        return name
