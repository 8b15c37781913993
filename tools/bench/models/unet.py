"""A U-Net that maps images to images, with the group norms and SiLUs of diffusion models."""

import itertools
from collections.abc import Sequence
from typing import Any

from ..libraries import Library
from .layers import composed, convolution, layer_list, transposed_convolution

GROUPS, COLOURS = 8, 3


def unet(library: Library, widths: Sequence[int]) -> Any:
    """`widths` has the channels of each level, and each level halves the image's sides."""
    lib, nn = library.module, library.module.nn

    def unit(inputs: int, outputs: int) -> list[Any]:
        return [convolution(library, inputs, outputs, 3), nn.GroupNorm(GROUPS, outputs), nn.SiLU()]

    def level(inputs: int, outputs: int) -> Any:
        return nn.Sequential(*unit(inputs, outputs), *unit(outputs, outputs))

    def forward(self: Any, images: Any) -> Any:
        x, skips = self.stem(images), []
        for encoder in self.encoders:
            skips.append(x)
            x = encoder(nn.functional.max_pool2d(x, 2))
        for upsample, decoder in zip(self.upsamples, self.decoders, strict=True):
            x = decoder(lib.concat([skips.pop(), upsample(x)], 1))
        return self.head(x)

    down, up = list(itertools.pairwise(widths)), list(itertools.pairwise(reversed(widths)))
    return composed(
        library,
        forward,
        stem=level(COLOURS, widths[0]),
        encoders=layer_list(library, [level(*pair) for pair in down]),
        upsamples=layer_list(library, [transposed_convolution(library, *pair, 2) for pair in up]),
        decoders=layer_list(library, [level(2 * outputs, outputs) for _, outputs in up]),
        head=convolution(library, widths[0], COLOURS, 1),
    )
