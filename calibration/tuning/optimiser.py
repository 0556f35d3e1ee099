"""How gradients become steps.

It is Muon (Jordan et al. 2024), which steps along the nearest orthogonal matrix and so needs far fewer steps than Adam.
The bundled network has no batch normalisation left, so each layer steps as if its input were centred and whitened.
"""

import numpy as np

from calibration.tuning.layers import BOXES, FRAME, MASK, Convolution, ForwardPass
from edge.arrays import Array

_MOMENTUM = 0.9
_WHITENING = 0.25, 0.1
"""The power of the variances that is divided out, and the share of their mean that is added to each first."""
_FIRST_LAYER_WHITENING = 0.5, 0.01
_LAST_LAYER_PACE = 2
_BIAS_PACE = 0.2
_NEXT_TO_NOTHING = 1e-3  # of the largest squared singular value
_TINY = np.float32(1e-12)


class LayerOptimiser:
    def __init__(self, layer: Convolution, sample: ForwardPass) -> None:
        """`sample` shows what the layer's inputs and outputs are like."""
        self._layer = layer
        self._weight_momentum, self._bias_momentum = np.zeros_like(layer.matrix), np.zeros_like(layer.biases)

        patches = sample.patches[layer.result]
        # Neighbouring pixels are nearly alike, so the first layer's patches are whitened whole.
        inputs = patches if layer.source == FRAME else sample.values[layer.source]
        inputs = inputs.reshape(-1, inputs.shape[-1])
        self._mean_patch = np.tile(inputs.mean(axis=0), len(layer.matrix) // inputs.shape[1])
        variances, axes = np.linalg.eigh(np.cov(inputs.T))
        power, damping = _FIRST_LAYER_WHITENING if layer.source == FRAME else _WHITENING
        gains = (variances / (variances.mean() + _TINY) + damping) ** -power
        self._whitening = ((axes * gains) @ axes.T).astype(np.float32)

        # A step of rate 1 changes the layer's sums by about as much as they vary.
        input_spread = max(np.sqrt(np.mean(variances * gains**2)), 0.01)
        sum_spread = np.sqrt((patches.reshape(-1, len(layer.matrix)) @ layer.matrix).var(axis=0).mean())
        if layer.result in (MASK, BOXES):
            sum_spread = _LAST_LAYER_PACE * max(sum_spread, 1)
        self._weight_step = float(sum_spread / input_spread)
        self._bias_step = float(_BIAS_PACE * sum_spread)

    def step(self, weight_gradient: Array, bias_gradient: Array, rate: float) -> None:
        """Changes the layer in place."""
        centred = weight_gradient - np.outer(self._mean_patch, bias_gradient)
        self._weight_momentum = _MOMENTUM * self._weight_momentum + centred
        self._bias_momentum = _MOMENTUM * self._bias_momentum + bias_gradient

        ahead = centred + _MOMENTUM * self._weight_momentum
        weight_change = self._whitened(_orthogonal(self._whitened(ahead))) * (rate * self._weight_step)
        bias_direction = self._bias_momentum / (np.sqrt(np.mean(self._bias_momentum**2)) + _TINY)
        self._layer.matrix[:] -= weight_change
        self._layer.biases[:] += self._mean_patch @ weight_change - bias_direction * (rate * self._bias_step)

    def _whitened(self, matrix: Array) -> Array:
        by_position = matrix.reshape(-1, len(self._whitening), matrix.shape[1])
        whitened: Array = self._whitening @ by_position
        return whitened.reshape(matrix.shape)


def _orthogonal(matrix: Array) -> Array:
    """With all its singular values near 1, but for those that are next to nothing."""
    matrix = matrix / (np.linalg.norm(matrix) + _TINY)
    squares, axes = np.linalg.eigh(matrix.T @ matrix)
    singular_values = np.sqrt(np.maximum(squares, 0) + _NEXT_TO_NOTHING * squares[-1] + _TINY)
    orthogonal: Array = matrix @ ((axes / singular_values) @ axes.T)
    return orthogonal
