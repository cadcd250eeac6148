"""Stage 1: a convolutional VAE over segmented pictures."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from retrail.train.trainer import Losses, Report, Trainer

LATENT, BATCH = 8, 48


class Vae(nn.Module):
    """For pictures (N, 1, height, width) from 0 to 1, whose sides are multiples of 8."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        small, rest = (32, height // 8, width // 8), nn.ReLU(True)
        features = small[0] * small[1] * small[2]
        self.encoder = nn.Sequential(
            *(nn.Conv2d(1, 16, 6, 4, 1), rest, nn.Conv2d(16, 32, 4, 2, 1), rest),
            *(nn.Flatten(), nn.Linear(features, 96), rest, nn.Linear(96, 2 * LATENT)),
        )
        self.decoder = nn.Sequential(
            *(nn.Linear(LATENT, 96), rest, nn.Linear(96, features), rest, nn.Unflatten(1, small)),
            *(nn.Conv2d(32, 64, 3, 1, 1), rest, nn.PixelShuffle(2), nn.Conv2d(16, 16, 3, 1, 1), nn.PixelShuffle(4)),
        )

    def encode(self, pictures: Tensor) -> Tensor:
        """The mean of each picture's latent."""
        return self.encoder(4 * pictures)[:, :LATENT]

    def forward(self, latents: Tensor) -> Tensor:
        """Decode."""
        return self.decoder(latents).sigmoid()

    def losses(self, pictures: Tensor) -> Losses:
        mean, log_deviation = self.encoder(4 * pictures).chunk(2, dim=1)
        log_deviation = log_deviation - 2
        logits = self.decoder(mean + log_deviation.exp() * torch.randn_like(mean))
        divergence = (mean**2 + (2 * log_deviation).exp() - 1) / 2 - log_deviation
        errors = functional.binary_cross_entropy_with_logits(logits, pictures, reduction="none")
        return {"picture": errors.sum() / len(pictures) / 20, "divergence": 0.25 * divergence.sum(dim=1).mean() / 20}


def train_vae(pictures: Tensor, steps: int, report: Report) -> Vae:
    """Returns it frozen."""
    vae = Vae(*pictures.shape[2:])
    Trainer(vae, steps).run(lambda: vae.losses(pictures[torch.randint(len(pictures), (BATCH,))]), report)
    return vae.requires_grad_(False).eval()


@torch.no_grad()
def in_chunks(network: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    return torch.cat([network(chunk) for chunk in inputs.split(256)])
