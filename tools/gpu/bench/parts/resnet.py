"""ResNet-50 as torchvision has it, built from either library's layers in either layout."""

import operator
from collections.abc import Sequence
from typing import Any

from tools.bench.libraries import Library
from tools.bench.models.layers import batch_norm, composed, convolution

CLASSES, EXPANSION = 1000, 4


def resnet50(library: Library, width: int = 64, depths: Sequence[int] = (3, 4, 6, 3)) -> Any:
    """`width` is that of the first stage, and `depths` has the number of blocks in each stage."""
    nn, is_torch = library.module.nn, library.column.is_torch
    functional = nn.functional
    # As in torchvision, PyTorch's ReLUs and sums write in place.
    relu = functional.relu_ if is_torch else functional.relu
    add: Any = operator.iadd if is_torch else operator.add
    layout = {} if is_torch else {"data_format": library.data_format}

    def normalized(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
        filters = convolution(library, inputs, outputs, size, stride)
        return nn.Sequential(filters, batch_norm(library, outputs))

    def through_block(self: Any, x: Any) -> Any:
        branch = self.expand(relu(self.spatial(relu(self.reduce(x)))))
        return relu(add(self.damped_norm(branch), self.shortcut(x)))

    def block(inputs: int, inner: int, stride: int) -> Any:
        outputs = EXPANSION * inner
        return composed(
            library,
            through_block,
            reduce=normalized(inputs, inner, 1),
            spatial=normalized(inner, inner, 3, stride),
            expand=convolution(library, inner, outputs, 1),
            # This name gives it a scale near zero. With a scale of 1, rounding to bfloat16 would
            # change the gradients beyond recognition, and they could not be checked.
            damped_norm=batch_norm(library, outputs),
            shortcut=nn.Identity() if inputs == outputs else normalized(inputs, outputs, 1, stride),
        )

    blocks, channels = [], width
    for stage, depth in enumerate(depths):
        for index in range(depth):
            blocks.append(block(channels, width << stage, 2 if stage and not index else 1))
            channels = EXPANSION * (width << stage)

    def forward(self: Any, images: Any) -> Any:
        x = functional.max_pool2d(relu(self.stem(images)), 3, stride=2, padding=1, **layout)
        return self.fc(functional.adaptive_avg_pool2d(self.blocks(x), 1, **layout).flatten(1))

    return composed(
        library,
        forward,
        stem=normalized(3, width, 7, 2),
        blocks=nn.Sequential(*blocks),
        fc=nn.Linear(channels, CLASSES),
    )
