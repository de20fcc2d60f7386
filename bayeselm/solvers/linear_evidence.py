"""The log evidence of Bayesian linear regression on hidden states, with its analytic gradient.

Each output is y = c + (H − mean H)·w + noise, with w ~ N(0, a²I) and c ~ N(mean y, spread²). Both are
integrated out. As H and y are centred, the intercept touches the constant direction alone.
"""

import numpy as np
from scipy.linalg import blas, lapack

from ..hidden.units import HiddenMap
from ..linalg.arrays import LOG_TWO_PI, Array, matmul
from ..linalg.sums import Spectrum
from .hyperparameters import (
    Point,
    Spread,
    deviation_gradients,
    noise_variance,
    output_groups,
    signal_variance,
)
from .kernel_evidence import factorise


class SpectralEvidence:
    """The evidence for fixed states, from their spectrum. Cost O(u) a call, whatever the number of rows."""

    def __init__(self, spectrum: Spectrum, spread: Spread) -> None:
        self.spectrum, self.spread = spectrum, spread

    def __call__(self, point: Point) -> tuple[float, Point]:
        signal, noise = signal_variance(point), noise_variance(point, self.spread)
        n, eigenvalues, residual = (
            self.spectrum.count,
            self.spectrum.eigenvalues[:, None],
            self.spectrum.residual,
        )
        variances = noise + signal * eigenvalues
        misfit = self.spectrum.coordinates**2 / variances
        level = noise + n * self.spread.deviation**2
        unexplained = n - 1 - len(eigenvalues)

        value = (np.log(variances) + misfit).sum(axis=0) + residual / noise
        value += unexplained * np.log(noise) + np.log(level) + n * LOG_TWO_PI
        d_variances = 0.5 * (misfit - 1.0) / variances
        d_signal = (d_variances * eigenvalues).sum(axis=0)
        d_noise = d_variances.sum(axis=0) + 0.5 * ((residual / noise - unexplained) / noise - 1.0 / level)
        if len(signal) == 1:
            d_signal, d_noise = d_signal.sum(keepdims=True), d_noise.sum(keepdims=True)
        return -0.5 * float(value.sum()), deviation_gradients(point, d_signal, d_noise)


class RelevanceEvidence:
    """The evidence when the states move with the relevance. Cost O(nu² + u³) a call.

    With A = HᵀH + (σ²/a²)·I, weights W = A⁻¹HᵀY and residuals R, the gradient in H is RWᵀ/σ² − M·HA⁻¹.
    """

    def __init__(self, hidden: HiddenMap, Z: Array, Y: Array, spread: Spread) -> None:
        self.hidden, self.Z, self.Y, self.spread = hidden, Z, Y - Y.mean(axis=0), spread

    def __call__(self, point: Point) -> tuple[float, Point]:
        states = self.hidden.states(self.Z, point["relevance"])
        H = states - states.mean(axis=0)
        (n, u), scatter = H.shape, blas.dsyrk(1.0, H.T, lower=True).T  # One triangle is all that LAPACK reads.
        signal, noise = signal_variance(point), noise_variance(point, self.spread)
        level = noise + n * self.spread.deviation**2
        d_signal, d_noise = np.empty_like(signal), np.empty_like(signal)
        value, inverses = 0.0, np.zeros((u, u), order="F")
        weights, pull = np.empty((u, self.Y.shape[1])), np.empty_like(self.Y)
        for g, outputs in enumerate(output_groups(len(signal))):
            Y = self.Y[:, outputs]
            M = Y.shape[1]
            factor = factorise(scatter.copy(), noise[g] / signal[g])
            weights[:, outputs] = W = lapack.dpotrs(factor, matmul(H.T, Y), lower=True)[0]
            residuals = Y - matmul(H, W)
            pull[:, outputs] = residuals / noise[g]
            misfit, size = (residuals**2).sum() / noise[g], (W**2).sum() / signal[g]
            log_determinant = 2.0 * np.log(factor.diagonal()).sum() + u * np.log(signal[g])
            log_determinant += (n - 1 - u) * np.log(noise[g]) + np.log(level[g])
            value -= 0.5 * (misfit + size + M * log_determinant + Y.size * LOG_TWO_PI)

            inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
            inverses += M * inverse
            determined = u - inverse.trace() * noise[g] / signal[g]
            d_signal[g] = 0.5 * (size - M * determined) / signal[g]
            d_noise[g] = 0.5 * ((misfit - M * (n - 1 - determined)) / noise[g] - M / level[g])
        dH = blas.dsymm(-1.0, inverses, H.T, 1.0, matmul(pull, weights.T).T, lower=True, overwrite_c=True).T
        d_relevance = self.hidden.relevance_gradient(self.Z, point["relevance"], states, dH)
        return float(value), deviation_gradients(point, d_signal, d_noise) | {"relevance": d_relevance}
