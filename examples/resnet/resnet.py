"""ResNet-18 (He et al., 2015), with the parameter names of timm's weights."""

from collections.abc import Sequence

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import nn

WIDTHS = (64, 128, 256, 512)


def convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Conv2D:
    """It has no bias, which the batch norm after it would remove."""
    return nn.Conv2D(inputs, outputs, size, stride, padding=size // 2, bias_attr=False)


class Block(nn.Layer):
    """Two 3x3 convolutions beside a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = convolution(inputs, outputs, 3, stride)
        self.bn1 = nn.BatchNorm2D(outputs)
        self.conv2 = convolution(outputs, outputs, 3, 1)
        self.bn2 = nn.BatchNorm2D(outputs)
        self.downsample = (
            nn.Identity()
            if stride == 1 and inputs == outputs
            else nn.Sequential(convolution(inputs, outputs, 1, stride), nn.BatchNorm2D(outputs))
        )

    def forward(self, x: gs.Tensor) -> gs.Tensor:
        branch = F.relu(self.bn1(self.conv1(x)))
        return F.relu(self.bn2(self.conv2(branch)) + self.downsample(x))


def stage(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(Block(inputs, outputs, stride), Block(outputs, outputs, 1))


class ResNet18(nn.Layer):
    """Maps images of shape [batch, 3, height, width] to the logits of their classes."""

    def __init__(self, classes: int = 1000, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__()
        self.conv1 = convolution(3, widths[0], 7, 2)
        self.bn1 = nn.BatchNorm2D(widths[0])
        self.layer1 = stage(widths[0], widths[0], 1)
        self.layer2 = stage(widths[0], widths[1], 2)
        self.layer3 = stage(widths[1], widths[2], 2)
        self.layer4 = stage(widths[2], widths[3], 2)
        self.fc = nn.Linear(widths[3], classes)

    def forward(self, images: gs.Tensor) -> gs.Tensor:
        x = F.relu(self.bn1(self.conv1(images)))
        x = F.max_pool2d(x, 3, stride=2, padding=1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        logits: gs.Tensor = self.fc(F.adaptive_avg_pool2d(x, 1).flatten(1))
        return logits
