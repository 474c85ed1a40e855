"""Models of other kinds than those that chunkdiff was first tuned on. They are written as in `models`."""

from bench.models import sigmoid, softmax


def gru_sequence(xp, inputs, W, U):
    h = 0 * U[0]
    for x in inputs:
        (a, b, c), (d, e, f) = xp.split(W @ x, 3), xp.split(U @ h, 3)
        keep = sigmoid(xp, a + d)
        h = keep * h + (1 - keep) * xp.tanh(c + sigmoid(xp, b + e) * f)
    return h


def gravity(xp, positions, masses):
    gaps = positions[None, :, :] - positions[:, None, :]
    softened = xp.sum(gaps**2, axis=-1) + 0.01
    return xp.sum(gaps * (masses / softened**1.5)[:, :, None], axis=1)


def robot_arm(xp, angles, links):
    """The pose of the tip, with each joint's transform as a mixture of three constant matrices."""
    pose = None
    for angle, (fixed, by_cosine, by_sine) in zip(angles, links):
        joint = fixed + xp.cos(angle) * by_cosine + xp.sin(angle) * by_sine
        pose = joint if pose is None else pose @ joint
    return pose[:3]


def mixture_log_densities(xp, p, samples):
    logits, means, log_widths = xp.split(p, 3)
    z = (samples[:, None] - means) * xp.exp(-log_widths)
    return xp.log(xp.sum(softmax(xp, logits) * xp.exp(-0.5 * z**2 - log_widths), axis=1))


def reprojection(xp, camera, points):
    """A pinhole camera with a rotation vector, a shift, a focal length and two distortion terms."""
    angle = xp.sqrt(xp.sum(camera[:3] ** 2))
    axis = camera[:3] / angle
    (a, b, c), (x, y, z) = axis, points.T
    crossed = xp.stack([b * z - c * y, c * x - a * z, a * y - b * x], axis=1)
    along = (points @ axis)[:, None] * axis * (1 - xp.cos(angle))
    seen = points * xp.cos(angle) + crossed * xp.sin(angle) + along + camera[3:6]
    flat = seen[:, :2] / seen[:, 2:]
    square = xp.sum(flat**2, axis=1, keepdims=True)
    return camera[6] * (1 + square * (camera[7] + square * camera[8])) * flat


def kinetics(xp, c):
    """Six species, with mass-action and saturating reactions."""
    a, b, d, e, f, g = c
    bind, split, turn, decay = 3.0 * a * b, 0.4 * d, 1.5 * d / (0.2 + d), 0.05 * e**2
    gate = 2.0 * f * xp.exp(-1.2 / (1 + g))
    rates = [split - bind + gate, split - bind + turn, bind - split - turn, turn - 2 * decay]
    return xp.stack([*rates, decay - gate, 0.1 * gate - 0.3 * g])


def rigid_body(xp, state):
    w, x, y, z, p, q, r, u, v, s = state
    spin = [-x * p - y * q - z * r, w * p + y * r - z * q, w * q + z * p - x * r, w * r + x * q - y * p]
    drag = -0.1 * xp.sqrt(u * u + v * v + s * s)
    thrust = [2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)]
    moves = [12 * push + drag * speed for push, speed in zip(thrust, (u, v, s))]
    return xp.stack([*[each / 2 for each in spin], -0.7 * q * r, 0.8 * p * r, -0.1 * p * q, *moves])


def oscillators(xp, phases, coupling):
    return xp.sum(coupling * xp.sin(phases[None, :] - phases[:, None]), axis=1)


def power_flow(xp, state, G, B):
    angles, volts = xp.split(state, 2)
    real, imaginary = volts * xp.cos(angles), volts * xp.sin(angles)
    first, second = G @ real - B @ imaginary, G @ imaginary + B @ real
    return xp.concatenate([real * first + imaginary * second, imaginary * first - real * second])


def upwind_burgers(xp, u):
    behind, ahead = xp.roll(u, 1), xp.roll(u, -1)
    return 0.1 * (ahead - 2 * u + behind) - u * xp.where(u > 0, u - behind, ahead - u)


def graph_convolution(xp, features, adjacency, W1, W2):
    hidden = adjacency @ features @ W1
    return softmax(xp, adjacency @ xp.where(hidden > 0, hidden, 0.1 * hidden) @ W2)


def yield_curve(xp, p, maturities):
    def loadings(scale):
        t = maturities / scale
        slope = -xp.expm1(-t) / t
        return slope, slope - xp.exp(-t)

    (slope, hump), (_, second_hump) = loadings(p[4]), loadings(p[5])
    return p[0] + p[1] * slope + p[2] * hump + p[3] * second_hump


def coupling_flow(xp, x, first_layers, second_layers):
    a, b = xp.split(x, 2)
    for W1, W2 in zip(first_layers, second_layers):
        log_scale, shift = xp.split(W2 @ xp.tanh(W1 @ a), 2)
        a, b = b * xp.exp(log_scale) + shift, a
    return xp.concatenate([a, b])


def epidemic(xp, state, contacts):
    susceptible, exposed, infectious, recovered = xp.split(state, 4)
    new = susceptible * (contacts @ (infectious / (susceptible + exposed + infectious + recovered)))
    return xp.concatenate([-new, new - 0.2 * exposed, 0.2 * exposed - 0.1 * infectious, 0.1 * infectious])


def gated_layer(xp, x, W1, W2, W3):
    normed = x / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-6)
    gate = normed @ W1
    return x + (gate * sigmoid(xp, gate) * (normed @ W2)) @ W3
