"""The networks of examples/fashion_mnist/cnn.py and examples/resnet."""

import operator
from collections.abc import Sequence
from typing import Any

from ..libraries import Library
from .layers import batch_norm, composed, convolution, max_pool


def fashion_cnn(library: Library) -> Any:
    nn = library.module.nn

    def stage(inputs: int, outputs: int) -> Any:
        filters = convolution(library, inputs, outputs, 3)
        return nn.Sequential(filters, batch_norm(library, outputs), max_pool(library, 2), nn.ReLU())

    head = nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Dropout(0.25), nn.Linear(128, 10)
    return nn.Sequential(stage(1, 16), stage(16, 32), nn.Flatten(), *head)


def resnet18(library: Library, widths: Sequence[int] = (64, 128, 256, 512)) -> Any:
    nn = library.module.nn
    functional = nn.functional
    # As in torchvision, PyTorch's ReLUs and sums write in place.
    relu = functional.relu_ if library.column.is_torch else functional.relu
    add: Any = operator.iadd if library.column.is_torch else operator.add

    def through_block(self: Any, x: Any) -> Any:
        branch = relu(self.bn1(self.conv1(x)))
        return relu(add(self.bn2(self.conv2(branch)), self.downsample(x)))

    def block(inputs: int, outputs: int, stride: int) -> Any:
        shortcut = nn.Identity()
        if stride != 1:
            projection = convolution(library, inputs, outputs, 1, stride)
            shortcut = nn.Sequential(projection, batch_norm(library, outputs))
        return composed(
            library,
            through_block,
            conv1=convolution(library, inputs, outputs, 3, stride),
            bn1=batch_norm(library, outputs),
            conv2=convolution(library, outputs, outputs, 3),
            bn2=batch_norm(library, outputs),
            downsample=shortcut,
        )

    def stage(inputs: int, outputs: int, stride: int) -> Any:
        return nn.Sequential(block(inputs, outputs, stride), block(outputs, outputs, 1))

    def forward(self: Any, images: Any) -> Any:
        x = functional.max_pool2d(relu(self.bn1(self.conv1(images))), 3, stride=2, padding=1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(functional.adaptive_avg_pool2d(x, 1).flatten(1))

    return composed(
        library,
        forward,
        conv1=convolution(library, 3, widths[0], 7, 2),
        bn1=batch_norm(library, widths[0]),
        layer1=stage(widths[0], widths[0], 1),
        layer2=stage(widths[0], widths[1], 2),
        layer3=stage(widths[1], widths[2], 2),
        layer4=stage(widths[2], widths[3], 2),
        fc=nn.Linear(widths[3], 1000),
    )
