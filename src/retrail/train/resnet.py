"""ResNet-18 as a plain torch module, with ImageNet weights from the Hugging Face hub."""

import torch
from torch import nn

from retrail.core.errors import RetrailError
from retrail.train.export import to_onnx

PRETRAINED = "timm/resnet18.a1_in1k"


class Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        shortcut = [nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())) + self.downsample(x)).relu_()


class ResNet18(nn.Module):
    """The stem and the first `stages` of the four stages. Returns each stage's features."""

    def __init__(self, stages: int = 4) -> None:
        super().__init__()
        self.stages = stages
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        for stage in range(stages):
            before, after = max(64, 32 << stage), 64 << stage
            self.add_module(f"layer{stage + 1}", nn.Sequential(Block(before, after), Block(after, after)))

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        features = [nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu_(), 3, 2, 1)]
        for stage in range(self.stages):
            features.append(self.get_submodule(f"layer{stage + 1}")(features[-1]))
        return features[1:]

    def load_pretrained(self) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        try:
            weights = load_file(hf_hub_download(PRETRAINED, "model.safetensors"))
        except OSError as error:
            raise RetrailError(
                f"Cannot fetch {PRETRAINED} from huggingface.co: {error}. Check the connection."
            ) from error
        self.load_state_dict({name: weights[name] for name in self.state_dict()})


def yardstick() -> bytes:
    """The whole ResNet-18 at 224x224 as ONNX, to time other things against. Its weights do not affect its speed."""
    model = ResNet18()
    last = to_onnx(model, {"image": torch.zeros(1, 3, 224, 224)}, [f"stage{stage}" for stage in range(model.stages)])
    del last.graph.output[:-1]
    return last.SerializeToString()
