"""An extended Kalman filter tracks a turning vehicle from its distances to three beacons."""

import numpy as np

import chunkdiff as cd

STEP, NOISE = 0.1, 0.3
BEACONS = np.array([[-10.0, -5.0], [15.0, 0.0], [0.0, 25.0]])
START = np.array([0.0, 0.0, 0.0, 2.0, 0.25])


def move(state):
    x, y, heading, speed, turn = state
    dx, dy = STEP * speed * np.cos(heading), STEP * speed * np.sin(heading)
    return np.stack([x + dx, y + dy, heading + STEP * turn, speed, turn])


def measure(state):
    return np.sqrt(np.sum((BEACONS - state[:2]) ** 2, axis=1))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    motion, sensor = cd.compile(move), cd.compile(measure)
    truth, estimate, P = START, np.array([1.0, -1.0, 0.3, 1.0, 0.0]), np.eye(5)
    for _ in range(200):
        truth = move(truth)
        reading = measure(truth) + NOISE * rng.normal(size=3)

        estimate, F = motion.value_and_jacobian(estimate)
        P = F @ P @ F.T + 1e-6 * np.eye(5)
        expected, H = sensor.value_and_jacobian(estimate)
        gain = np.linalg.solve(H @ P @ H.T + NOISE**2 * np.eye(3), H @ P).T
        estimate, P = estimate + gain @ (reading - expected), P - gain @ H @ P

    spreads = np.sqrt(np.diag(P))
    for name, value, spread, true in zip(["x", "y", "heading", "speed", "turn"], estimate, spreads, truth):
        print(f"{name:8} {value:7.3f} ± {spread:.3f}   (truth {true:.3f})")
