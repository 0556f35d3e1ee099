"""A convolutional network in NumPy, run forwards for its results and backwards for its gradients.

All values are float32, as picture × height × width × channel.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.arrays import Array

FRAME, MASK, BOXES = "frame", "mask", "boxes"
"""The names of the input and of the two results."""


@dataclass(frozen=True, eq=False)
class Convolution:
    source: str
    result: str
    weights: Array
    """Row × column × input channel × output channel."""
    biases: Array
    stride: int
    padding: int
    rectified: bool

    @property
    def matrix(self) -> Array:
        """The weights, with a row for each value of a patch."""
        return self.weights.reshape(-1, len(self.biases))

    def patches(self, values: Array) -> Array:
        """What each output cell sees, as picture × height × width × value."""
        return _patches(values, len(self.weights), self.stride, self.padding)

    def apply(self, patches: Array) -> Array:
        sums = _times(patches, self.matrix)
        sums += self.biases
        if self.rectified:
            np.maximum(sums, np.float32(0), out=sums)
        return sums

    def own_gradients(self, patches: Array, gradient: Array) -> tuple[Array, Array]:
        """Of its matrix and its biases, from the gradient of the sums before they are rectified."""
        by_cell = _as_rows(gradient)
        totals = np.ones(len(by_cell), np.float32) @ by_cell  # several times quicker than a sum
        return _as_rows(patches).T @ by_cell, totals

    def source_gradient(self, gradient: Array, source_shape: tuple[int, ...]) -> Array:
        """From the gradient of the sums, before they are rectified."""
        size, _, channels, _ = self.weights.shape
        if self.stride == 1:  # then it is a convolution too, with the filter turned about
            turned = self.weights[::-1, ::-1].transpose(0, 1, 3, 2).reshape(-1, channels)
            return _times(_patches(gradient, size, 1, size - 1 - self.padding), turned)
        count, height, width, _ = source_shape
        padded = np.zeros((count, height + 2 * self.padding, width + 2 * self.padding, channels), np.float32)
        _, rows, columns, _ = gradient.shape
        for row, column in np.ndindex(size, size):
            seen = padded[:, row :: self.stride, column :: self.stride][:, :rows, :columns]
            seen += _times(gradient, self.weights[row, column].T)
        return padded[:, self.padding : self.padding + height, self.padding : self.padding + width]


@dataclass(frozen=True)
class Merge:
    """Adds a coarse layer, with each of its cells doubled both ways, to a fine one."""

    fine: str
    coarse: str
    result: str


@dataclass(frozen=True)
class ForwardPass:
    values: dict[str, Array]
    """Of every layer, by name."""
    patches: dict[str, Array]


@dataclass(frozen=True)
class Layers:
    in_order: tuple[Convolution | Merge, ...]

    @property
    def convolutions(self) -> list[Convolution]:
        return [layer for layer in self.in_order if isinstance(layer, Convolution)]

    @property
    def parameters(self) -> list[Array]:
        """Each convolution's matrix and then its biases. Changing them changes the network."""
        return [part for layer in self.convolutions for part in (layer.matrix, layer.biases)]

    def forward(self, frames: Array) -> ForwardPass:
        """`frames` are BGR bytes, with sides that are multiples of 32."""
        values = {FRAME: frames * np.float32(1 / 255)}
        patches = {}
        for layer in self.in_order:
            if isinstance(layer, Merge):
                doubled = values[layer.coarse].repeat(2, axis=2).repeat(2, axis=1)
                values[layer.result] = values[layer.fine] + doubled
            else:
                patches[layer.result] = layer.patches(values[layer.source])
                values[layer.result] = layer.apply(patches[layer.result])
        return ForwardPass(values, patches)

    def backward(self, forward: ForwardPass, result_gradients: Mapping[str, Array]) -> list[Array]:
        """A loss's gradient for each of `parameters`, given its gradient for each result."""
        gradients = dict(result_gradients)

        def add(name: str, gradient: Array) -> None:
            gradients[name] = gradients[name] + gradient if name in gradients else gradient

        last_first: list[Array] = []
        for layer in reversed(self.in_order):
            gradient = gradients.pop(layer.result)
            if isinstance(layer, Merge):
                row_pairs = gradient[:, ::2] + gradient[:, 1::2]
                add(layer.fine, gradient)
                add(layer.coarse, row_pairs[:, :, ::2] + row_pairs[:, :, 1::2])
                continue
            if layer.rectified:
                gradient = gradient * (forward.values[layer.result] > 0)
            last_first += reversed(layer.own_gradients(forward.patches[layer.result], gradient))
            if layer.source != FRAME:
                add(layer.source, layer.source_gradient(gradient, forward.values[layer.source].shape))
        return last_first[::-1]


def _as_rows(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1])


def _times(values: Array, matrix: Array) -> Array:
    product: Array = _as_rows(values) @ matrix
    return product.reshape(*values.shape[:-1], -1)


def _patches(values: Array, size: int, stride: int, padding: int) -> Array:
    if size == 1:
        return values
    count, height, width, channels = values.shape
    padded = np.zeros((count, height + 2 * padding, width + 2 * padding, channels), np.float32)
    padded[:, padding : padding + height, padding : padding + width] = values
    windows = sliding_window_view(padded, (size, size), axis=(1, 2))[:, ::stride, ::stride]
    channels_last = windows.transpose(0, 1, 2, 4, 5, 3)
    return channels_last.reshape(*windows.shape[:3], -1)
