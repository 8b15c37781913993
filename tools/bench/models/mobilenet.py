"""MobileNetV2, as torchvision has it."""

from typing import Any

from ..libraries import Library
from .layers import batch_norm, composed, convolution

# Each stage's expansion, output channels, number of blocks and first stride.
STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


def mobilenet_v2(library: Library) -> Any:
    nn = library.module.nn

    def unit(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> list[Any]:
        filters = convolution(library, inputs, outputs, size, stride, groups)
        relu6 = nn.ReLU6(inplace=True) if library.column.is_torch else nn.ReLU6()
        return [filters, batch_norm(library, outputs), relu6]

    def block(inputs: int, outputs: int, stride: int, expansion: int) -> Any:
        hidden = inputs * expansion
        branch = nn.Sequential(
            *(unit(inputs, hidden, 1) if expansion > 1 else []),
            *unit(hidden, hidden, 3, stride, groups=hidden),
            convolution(library, hidden, outputs, 1),
            batch_norm(library, outputs),
        )
        if stride > 1 or inputs != outputs:
            return branch
        return composed(library, lambda self, x: x + self.branch(x), branch=branch)

    def forward(self: Any, images: Any) -> Any:
        pooled = nn.functional.adaptive_avg_pool2d(self.features(images), 1)
        return self.classifier(pooled.flatten(1))

    layers, channels = unit(3, 32, 3, stride=2), 32
    for expansion, outputs, blocks, stride in STAGES:
        for index in range(blocks):
            layers.append(block(channels, outputs, 1 if index else stride, expansion))
            channels = outputs
    return composed(
        library,
        forward,
        features=nn.Sequential(*layers, *unit(channels, 1280, 1)),
        classifier=nn.Sequential(nn.Dropout(0.2), nn.Linear(1280, 1000)),
    )
