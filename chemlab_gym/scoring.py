"""Scalar helpers for a family's scoring and noise. They run as plain Python and compiled."""

import math

from chemlab_gym import exact

LN2 = exact.log(2)
LN10 = exact.log(10)
_FAR = 100.0  # widths
_LN_SQRT_2PI = 0.5 * exact.log(2 * math.pi)


def log_error(value: float, target: float) -> float:
    """The relative error ln(value / target); infinite unless both are positive."""
    return math.log(value / target) if value > 0 and target > 0 else math.inf


def signal_error(value: float, signal: float, floor: float) -> float:
    """An error as a fraction of the signal. The floor keeps it finite where there is hardly any."""
    return (value - signal) / (abs(signal) + floor)


def log_signal_error(value: float, signal: float, floor: float) -> float:
    """`signal_error` never passes -1, so this follows the logarithm where a value is under a positive signal."""
    if signal > 0 and value < signal:
        return log_error(value, signal) * signal / (signal + floor)
    return signal_error(value, signal, floor)


def per_noise(sd: float) -> float:
    """1 / sd for a sensitivity, which stays finite when the noise is switched off."""
    return 1 / max(sd, 1e-9)


def rms(*errors: float) -> float:
    """The root mean square, which joins several errors into one."""
    total = 0.0
    for error in errors:
        total += error * error
    return math.sqrt(total / len(errors))


def bell(error: float) -> float:
    """exp(-error^2 / 2). Beyond 37 widths that is subnormal, and slow to compute, so it is taken as 0."""
    return 0.0 if abs(error) > 37 else math.exp(-0.5 * error * error)


def lorentzian(error: float) -> float:
    """1 / (1 + error^2), which is a half at one width and a tenth at three."""
    return 1 / (1 + error * error)


def closeness(error: float) -> float:
    """The shaped reward's bell: 1 at no error, 0.52 at 10 widths and 0.15 at 100, and never flat."""
    return math.log(1 + _FAR / math.sqrt(1 + error * error)) / math.log(1 + _FAR)


def headway(share: float) -> float:
    """1 / (1 - ln share), for a share of the best. It is the share itself near 1, and tells 0.001 from 0.000001."""
    return 0.0 if share <= 0 else 1.0 if share >= 1 else 1 / (1 - math.log(share))


def spherical(probabilities: tuple[float, ...], true_option: float) -> float:
    """`p(truth) / |p|`. It is strictly proper: honest probabilities earn the most on average."""
    squares = 0.0
    for probability in probabilities:
        squares += probability * probability
    return probabilities[int(true_option)] / math.sqrt(squares)


def replaced(numbers: tuple[float, ...], place: int, number: float) -> tuple[float, ...]:
    """A tuple or a record of floats with one of them changed, for code that may not make a list."""
    return tuple.__new__(type(numbers), (*numbers[:place], float(number), *numbers[place + 1 :]))


def scaled(numbers: tuple[float, ...], factor: float, most: float = math.inf) -> tuple[float, ...]:
    """Each of a tuple of floats times a factor, but no more than `most`. Zeros stay as they are."""
    for place in range(len(numbers)):
        if numbers[place] != 0:
            numbers = replaced(numbers, place, min(numbers[place] * factor, most))
    return numbers


def clip(value: float, low: float, high: float) -> float:
    """The nearest number from `low` to `high`."""
    return low if value < low else min(value, high)


def gaussian_sample(mean: float, sd: float, normal: float, uniform: float) -> float:
    """The default `Noise.sample`: a reading, from a normal and a uniform draw."""
    return mean + sd * normal


def gaussian_log_likelihood(reading: float, mean: float, sd: float) -> float:
    """The default `Noise.log_likelihood`."""
    residual = (reading - mean) / sd
    return -0.5 * residual * residual - math.log(sd) - _LN_SQRT_2PI
