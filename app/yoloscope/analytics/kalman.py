"""A Kalman filter for many boxes at once: constant velocity for the centre, a random walk for the log of the size.

A state is one row of floats. Noise is measured in object sizes (the square root of the box's area) and in seconds, so
neither the resolution nor the frame rate matters. Both axes have the same noise, and so share one covariance.
"""

import numpy as np
from numpy.typing import NDArray

States = NDArray[np.float64]
"""[N, COLUMNS]."""
Measurements = NDArray[np.float64]
"""[N, 4]: centre x and y, log width and log height."""
Values = NDArray[np.float64]
Rows = NDArray[np.intp]

COLUMNS = 15
_CENTRE, _LOG_SIZE, _VELOCITY = slice(0, 2), slice(2, 4), slice(4, 6)
_CENTRE_VARIANCE, _COVARIANCE, _VELOCITY_VARIANCE, _SIZE_VARIANCE, _PROCESS_NOISE = range(6, 11)
_LAST_MEASUREMENT = slice(11, 15)

_CENTRE_NOISE = 0.08**2
_SIZE_NOISE = 0.13**2
_LONG_SIDE_TRUST = 0.5
"""A box's long side is steadier than its short one, by this power of their ratio: a stride widens a walker."""
_FIRST_VELOCITY_VARIANCE = 4.0**2
_ACCELERATION = 0.06
"""The velocity variance that a calm object gains in a second."""
_SWERVE_PROCESS_NOISE = 30.0
"""The same just after a swerve: what bounced once will bounce again."""
_SWERVE_SIZE_VARIANCE = 0.2**2
_CALMING_SECONDS = 0.7
_DRIFT = 0.002
_SIZE_DRIFT = 0.04
_MOST_VARIANCE = 1.0
"""Without a ceiling, doubt alone would forbid every match when frames are a second or more apart."""
_TAILS = 4
"""Errors follow Student's t with this many degrees of freedom, since a half-hidden object's box jumps."""


def measure(xyxy: NDArray[np.float32]) -> Measurements:
    """Boxes in the filter's terms."""
    near, far = xyxy[:, :2], xyxy[:, 2:]
    return np.concatenate(((near + far) * 0.5, np.log(np.maximum(far - near, 1))), axis=1, dtype=np.float64)


def begin(measurements: Measurements) -> States:
    """The states of objects seen for the first time."""
    states = np.empty((len(measurements), COLUMNS))
    states[:, :4] = states[:, _LAST_MEASUREMENT] = measurements
    states[:, 4:11] = 0, 0, _CENTRE_NOISE, 0, _FIRST_VELOCITY_VARIANCE, _SIZE_NOISE, 0
    return states


def last_boxes(states: States) -> NDArray[np.float32]:
    """Where each object was last seen, as xyxy."""
    last = states[:, _LAST_MEASUREMENT]
    half = np.exp(last[:, _LOG_SIZE]) / 2
    return np.concatenate((last[:, _CENTRE] - half, last[:, _CENTRE] + half), axis=1, dtype=np.float32)


def distances_from_last(states: States, measurements: Measurements) -> Values:
    """How far each measurement is from where its object was last seen, in object sizes."""
    last = states[:, _LAST_MEASUREMENT]
    distances_px = np.linalg.norm(measurements[:, _CENTRE] - last[:, _CENTRE], axis=1)
    return np.asarray(distances_px / np.exp(last[:, _LOG_SIZE].mean(axis=1)))


def is_outside(states: States, size: tuple[float, float]) -> NDArray[np.bool_]:
    """Whether each centre lies outside a picture of this size."""
    return np.logical_or.reduce((states[:, _CENTRE] < 0) | (states[:, _CENTRE] > size), axis=1)


def swerved(states: States, unseen_seconds: Values) -> States:
    """The states if each object changed course or shape abruptly after it was last seen."""
    restarted = begin(states[:, _LAST_MEASUREMENT])
    restarted[:, _SIZE_VARIANCE] += _SWERVE_SIZE_VARIANCE
    predict(restarted, unseen_seconds)
    restarted[:, _PROCESS_NOISE] = _SWERVE_PROCESS_NOISE
    return restarted


def predict(states: States, seconds: float | Values) -> None:
    """Move the states on, in place."""
    noise = _ACCELERATION + states[:, _PROCESS_NOISE]
    states[:, _PROCESS_NOISE] *= np.exp(-seconds / _CALMING_SECONDS)
    states[:, _CENTRE] += (states[:, _VELOCITY].T * seconds).T
    states[:, _CENTRE_VARIANCE] += (
        2 * seconds * states[:, _COVARIANCE]
        + seconds**2 * states[:, _VELOCITY_VARIANCE]
        + seconds**3 / 3 * noise
        + seconds * _DRIFT
    )
    states[:, _COVARIANCE] += seconds * states[:, _VELOCITY_VARIANCE] + seconds**2 / 2 * noise
    states[:, _VELOCITY_VARIANCE] += seconds * noise
    states[:, _SIZE_VARIANCE] += seconds * _SIZE_DRIFT


def follow_camera(states: States, transform: NDArray[np.float64]) -> None:
    """Shift, turn and zoom the states with the picture, in place. Velocities stay the objects' own."""
    linear, log_zoom = transform[:, :2].T, np.log(np.hypot(*transform[0, :2]))
    for boxes in (states, states[:, _LAST_MEASUREMENT]):
        boxes[:, _CENTRE] = boxes[:, _CENTRE] @ linear + transform[:, 2]
        boxes[:, _LOG_SIZE] += log_zoom
    states[:, _VELOCITY] = states[:, _VELOCITY] @ linear


def plausible_pairs(states: States, measurements: Measurements, limit: float) -> tuple[Rows, Rows, Values]:
    """Rows of states and of measurements whose centres are near enough to cost less than `limit`, with their costs.

    The cost is a negative log likelihood, and 0 for a perfect fit to a state without doubt. So a track that has long
    been hidden reaches farther, but loses against one that was just seen.
    """
    variance = np.minimum(states[:, _CENTRE_VARIANCE] + _CENTRE_NOISE, _MOST_VARIANCE)
    doubt = np.log(variance / _CENTRE_NOISE)
    spread_px2 = _TAILS * variance * np.exp(states[:, 2] + states[:, 3])
    power = _TAILS / 2 + 1
    reach_px2 = spread_px2 * np.expm1((limit - doubt) / power)
    distance_px2 = np.square(states[:, 0:1] - measurements[:, 0]) + np.square(states[:, 1:2] - measurements[:, 1])
    rows, columns = np.nonzero(distance_px2 < reach_px2[:, None])
    centre_error = distance_px2[rows, columns] / spread_px2[rows]
    size_error = _size_error(states[rows], measurements[columns]) / _TAILS
    return rows, columns, power * np.log((1 + centre_error) * (1 + size_error)) + doubt[rows]


def correct(states: States, measurements: Measurements) -> States:
    """The states after each has seen its measurement."""
    # A box of an unexpected size is cut off or merged with another, so its centre is trusted less as well.
    distrust = 1 + _size_error(states, measurements)
    error = measurements - states[:, :4]
    total = states[:, _CENTRE_VARIANCE] + _CENTRE_NOISE * distrust
    centre_gain, velocity_gain = states[:, _CENTRE_VARIANCE] / total, states[:, _COVARIANCE] / total
    size_gain = states[:, _SIZE_VARIANCE] / (states[:, _SIZE_VARIANCE] + _SIZE_NOISE * distrust)
    states = states.copy()
    states[:, _CENTRE] += centre_gain[:, None] * error[:, _CENTRE]
    states[:, _VELOCITY] += velocity_gain[:, None] * error[:, _CENTRE]
    states[:, _LOG_SIZE] += size_gain[:, None] * error[:, _LOG_SIZE]
    states[:, _VELOCITY_VARIANCE] -= velocity_gain * states[:, _COVARIANCE]
    states[:, _CENTRE_VARIANCE : _COVARIANCE + 1] *= (1 - centre_gain)[:, None]
    states[:, _SIZE_VARIANCE] *= 1 - size_gain
    states[:, _LAST_MEASUREMENT] = measurements
    return states


def _size_error(states: States, measurements: Measurements) -> Values:
    squares = np.square(measurements[:, _LOG_SIZE] - states[:, _LOG_SIZE])
    weights = np.exp(_LONG_SIDE_TRUST * (states[:, 2] - states[:, 3]))
    return (squares[:, 0] * weights + squares[:, 1] / weights) / (states[:, _SIZE_VARIANCE] + _SIZE_NOISE)
