"""CheXaid's network: a DenseNet-121 backbone with a TB head and a findings head."""

from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn

from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.xray.schema import COVARIATES, FINDINGS

FEATURE_CHANNEL_COUNT = 1024
EMBEDDING_SIZE = 20
HIDDEN_UNIT_COUNT = 10
TOP_REGION_COUNT = 3  # activation map cells that are averaged for the region score
# The affine map from a cell's activation to its log-odds of containing a lesion.
ACTIVATION_SCALE = 0.5
ACTIVATION_OFFSET = -3.0
WEIGHT_FILE_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin")


def _load_pretrained_network(weights: str) -> Any:
    """Load a timm model from a local file, the first weight file of a directory, or else the Hugging Face Hub."""
    path = Path(weights)
    if not path.exists():
        return timm.create_model(f"hf-hub:{weights}", pretrained=True, num_classes=0)
    candidate_paths = [path] if path.is_file() else sorted(path.iterdir())
    weight_path = next(candidate for candidate in candidate_paths if candidate.suffix in WEIGHT_FILE_SUFFIXES)
    return timm.create_model(
        "densenet121", pretrained=True, num_classes=0, pretrained_cfg_overlay={"file": str(weight_path)}
    )


def build_densenet(weights: str | None = None) -> Any:
    """Return DenseNet-121's feature layers, initialised from `weights` or, if it is None, at random.

    `weights` is a Hugging Face Hub name, a file or a directory. Raises InputError if it cannot be loaded.
    """
    if weights is None:
        return timm.create_model("densenet121", num_classes=0).features
    try:
        network = _load_pretrained_network(weights)
        build_densenet().load_state_dict(network.features.state_dict())  # fails for any other architecture
    except Exception as error:  # the hub, the file system and torch each raise different exception types
        message = _(
            "No DenseNet-121 weights could be loaded from %(weights)s (%(error)s). Give a name on huggingface.co, such "
            "as timm/densenet121.ra_in1k, or a folder that holds model.safetensors."
        )
        raise InputError(message % {"weights": weights, "error": type(error).__name__}) from None
    return network.features


def split_densenet(layers: Any, has_shared_trunk: bool) -> tuple[nn.Sequential, nn.Sequential]:
    """Split `layers` into the shared trunk, empty unless `has_shared_trunk`, and the tail that each member copies.

    The split is inside the last transition layer. Its pooling and 1×1 convolution commute, so pooling is applied first
    and the trunk's output is a quarter of the size.
    """
    if not has_shared_trunk:
        return nn.Sequential(), nn.Sequential(*layers)
    *early_layers, transition, last_block, final_norm = layers
    trunk = nn.Sequential(*early_layers, transition.norm, transition.pool)
    tail = nn.Sequential(transition.conv, last_block, final_norm)
    return trunk, tail


def normalise_batch(images: Tensor, mean: float, sd: float) -> Tensor:
    """Standardise `images`, shape `(n, 1, size, size)`, and expand them to three channels in channels-last layout."""
    return ((images - mean) / sd).expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)


class MemberOutput(NamedTuple):
    """A member's output for `n` images. Field names are the output names of the ONNX graphs."""

    tb: Tensor  # (n,) logits from the whole image
    by_region: Tensor  # (n,) logits from the most abnormal regions
    findings: Tensor  # (n, 6) logits
    activation: Tensor  # (n, 1, height, width): each cell's contribution to `tb`
    drive: Tensor  # (n,) the largest weighted pre-activation in the TB head; at or below 0, all its ReLUs are inactive


def compute_lesion_logits(activation: Tensor) -> Tensor:
    """Convert activation map values to the log-odds of a lesion."""
    return ACTIVATION_SCALE * activation + ACTIVATION_OFFSET


class EnsembleMember(nn.Module):
    """A DenseNet tail with both heads. Attribute names are stored weight keys and ONNX initializer names."""

    def __init__(self, tail: nn.Module) -> None:
        super().__init__()
        self.tail = tail
        self.summary = nn.Linear(FEATURE_CHANNEL_COUNT, EMBEDDING_SIZE)
        self.hidden = nn.Linear(EMBEDDING_SIZE + len(COVARIATES), HIDDEN_UNIT_COUNT)
        # Takes missingness indicators, so that a missing covariate differs from a zero.
        self.missing = nn.Linear(len(COVARIATES), HIDDEN_UNIT_COUNT, bias=False)
        self.tb = nn.Linear(HIDDEN_UNIT_COUNT, 1)
        self.findings = nn.Linear(FEATURE_CHANNEL_COUNT, len(FINDINGS))
        # Alternate the signs. With all-negative weights, the head predicts TB by deactivating every ReLU and saturates.
        with torch.no_grad():
            self.tb.weight.copy_(0.2 * (-1) ** torch.arange(HIDDEN_UNIT_COUNT))

    def _compute_hidden_layer(self, embedding: Tensor, covariates: Tensor) -> Tensor:
        """Return the pre-activations of the hidden layer, shape `(n, HIDDEN_UNIT_COUNT)`."""
        is_missing = covariates.isnan()
        imputed_covariates = torch.where(is_missing, 0, covariates)
        inputs = torch.cat([embedding.relu(), imputed_covariates], dim=1)
        return self.hidden(inputs) + self.missing(is_missing.float())

    def forward(self, features: Tensor, covariates: Tensor) -> MemberOutput:
        """Run the tail and both heads. `covariates` are standardised, with NaN for missing values."""
        feature_maps = self.tail(features)
        pooled_features = feature_maps.mean(dim=(2, 3))
        embedding = self.summary(pooled_features)
        hidden = self._compute_hidden_layer(embedding, covariates)

        # The head is piecewise linear, so its gradient follows from the ReLU masks without a backward pass.
        hidden_gradient = (hidden > 0) * self.tb.weight
        embedding_gradient = hidden_gradient @ self.hidden.weight[:, :EMBEDDING_SIZE] * (embedding > 0)
        feature_gradient = embedding_gradient @ self.summary.weight
        activation = (feature_maps * feature_gradient[:, :, None, None]).sum(dim=1, keepdim=True)

        image_only_hidden = self._compute_hidden_layer(embedding, covariates * torch.nan)
        tb_logits = self.tb(hidden.relu())[:, 0]
        image_only_logits = self.tb(image_only_hidden.relu())[:, 0]
        top_activation = activation.flatten(1).topk(TOP_REGION_COUNT).values.mean(dim=1)
        region_logits = compute_lesion_logits(top_activation)
        head_activation = torch.minimum((hidden * self.tb.weight.abs()).amax(dim=1), embedding.amax(dim=1))
        return MemberOutput(
            tb=tb_logits,
            by_region=region_logits + tb_logits - image_only_logits,
            findings=self.findings(pooled_features),
            activation=activation,
            drive=head_activation,
        )
