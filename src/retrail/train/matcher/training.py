"""Training the matcher from rendered worlds: first its encoder and pair head, and then its floor head."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch

from retrail.route.matcher import Matcher
from retrail.route.view import HEIGHT, WIDTH
from retrail.train.matcher.export import floor_graph, matching_graphs, save_matcher
from retrail.train.matcher.floor_training import train_floor_head
from retrail.train.matcher.losses import losses
from retrail.train.matcher.network import MatcherNetwork
from retrail.train.matcher.samples import samples
from retrail.train.matcher.stream import Batch, rendered, replayed
from retrail.train.resnet import PRETRAINED
from retrail.train.trainer import CLOCK, Report, Trainer, best_device, load_checkpoint, mixed_precision

SAMPLES_PER_STEP, FRESH_PER_STEP = 8, 3
REPLAY_SAMPLES = 1500  # about 1.5 GB of the stem's features


def floor_steps(steps: int) -> int:
    return max(round(0.3 * steps), 1)


def train_matcher(output: Path, checkpoint: Path, steps: int, seed: int, report: Report) -> dict[str, float]:
    """Train or resume, and write the model. `report` counts the floor head's steps on from `steps`.

    Returns the share of the time that the trainer waited for data: in all, and in each stage.
    """
    start = replace(CLOCK)
    network, made = _train_matching(checkpoint, steps, seed, report)
    halfway, waited = replace(CLOCK), CLOCK.share_waited_since(start)
    graphs = matching_graphs(network)
    with tempfile.TemporaryDirectory() as folder:
        save_matcher(graphs, matching := Path(folder, "matching.onnx"), {})
        floor_checkpoint = checkpoint.with_name(f"{checkpoint.name}.floor{made}")  # it fits only this very encoder
        head = train_floor_head(
            matching, floor_checkpoint, floor_steps(steps), seed, lambda step, means: report(steps + step, means)
        )
        graphs.append(floor_graph(head, Matcher(matching)))
    save_matcher(graphs, output, provenance(made, floor_steps(steps), seed))
    return {"all": CLOCK.share_waited_since(start), "matching": waited, "floor": CLOCK.share_waited_since(halfway)}


def provenance(steps: int, floor_head_steps: int, seed: int) -> dict[str, object]:
    return {
        "input": f"a {WIDTH}x{HEIGHT} cylindrical view, as retrail.route.view makes it",
        "units": "distances in camera heights; radians; places in cells",
        "stem": f"{PRETRAINED}, to its second stage, frozen",
        "trained_on": "generated worlds only",
        "steps": steps,
        "floor_head_steps": floor_head_steps,
        "seed": seed,
    }


def _train_matching(checkpoint: Path, steps: int, seed: int, report: Report) -> tuple[MatcherNetwork, int]:
    device = best_device()
    torch.manual_seed(seed)
    network = MatcherNetwork().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    entropy = [seed, load_checkpoint(network, checkpoint) if checkpoint.exists() else 0]
    fresh = rendered(samples, FRESH_PER_STEP, entropy, device, costly=False)  # gets ready while the trainer does
    if not checkpoint.exists():
        network.stem.resnet.load_pretrained()
    trainer = Trainer(network, steps, checkpoint=checkpoint)
    batches = replayed(_through_stem(network, fresh), SAMPLES_PER_STEP, REPLAY_SAMPLES, entropy)
    trainer.run(lambda: losses(network, next(batches)), report)
    return network.cpu().eval(), trainer.step


def _through_stem(network: MatcherNetwork, fresh: Iterator[Batch]) -> Iterator[Batch]:
    """The stem is frozen, so what is replayed is its features rather than pixels."""
    for arrived in fresh:
        pixels = arrived.pop("pixels")
        with torch.no_grad(), mixed_precision(pixels.device):
            fine, coarse = (values.unflatten(0, pixels.shape[:2]) for values in network.stem(pixels.flatten(0, 1)))
        yield arrived | {"fine": fine, "coarse": coarse}
