"""The functions under test, each written once for all libraries as `model(xp, x, *weights)`.

`xp` is NumPy itself, or a peer's namespace with the same names.
"""


def gelu(xp, z):
    return 0.5 * z * (1 + xp.tanh(0.7978845608028654 * (z + 0.044715 * z**3)))


def sigmoid(xp, z):
    return 1 / (1 + xp.exp(-z))


def dense(xp, x, W, b):
    return xp.tanh(W @ x + b)


def tanh_mlp(xp, x, W1, b1, W2, b2, W3, b3):
    return W3 @ xp.tanh(W2 @ xp.tanh(W1 @ x + b1) + b2) + b3


def gelu_mlp(xp, x, W1, b1, W2, b2):
    return W2 @ gelu(xp, W1 @ x + b1) + b2


def layer_norm(xp, x, gain, bias):
    mean = xp.mean(x, axis=-1, keepdims=True)
    variance = xp.var(x, axis=-1, keepdims=True)
    return (x - mean) / xp.sqrt(variance + 1e-5) * gain + bias


def softmax(xp, x):
    e = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return e / xp.sum(e, axis=-1, keepdims=True)


def lstm_cell(xp, state, W, U, b):
    x, h, c = xp.split(state, 3)
    i, f, g, o = xp.split(W @ x + U @ h + b, 4)
    c = sigmoid(xp, f) * c + sigmoid(xp, i) * xp.tanh(g)
    return xp.concatenate([sigmoid(xp, o) * xp.tanh(c), c])


def convolution(xp, image, kernel, bias):
    height, width = image.shape[0] - 2, image.shape[1] - 2
    out = bias
    for i in range(3):
        for j in range(3):
            out = out + image[i : i + height, j : j + width] @ kernel[i, j]
    return xp.tanh(out)


def attention(xp, x, Wq, Wk, Wv):
    q, k, v = x @ Wq, x @ Wk, x @ Wv
    return softmax(xp, q @ k.T / x.shape[-1] ** 0.5) @ v


def transformer_block(xp, x, gain1, bias1, Wq, Wk, Wv, Wo, gain2, bias2, W1, b1, W2, b2):
    x = x + attention(xp, layer_norm(xp, x, gain1, bias1), Wq, Wk, Wv) @ Wo
    return x + gelu(xp, layer_norm(xp, x, gain2, bias2) @ W1 + b1) @ W2 + b2


def mlp_of_weights(xp, theta, inputs):
    """An MLP of shape d-2d-4 on fixed inputs, as a function of its flattened weights."""
    d = inputs.shape[1]
    first, second = 2 * d * d, 2 * d * d + 2 * d
    W1, b1 = theta[:first].reshape(d, 2 * d), theta[first:second]
    W2, b2 = theta[second:-4].reshape(2 * d, 4), theta[-4:]
    return xp.tanh(inputs @ W1 + b1) @ W2 + b2


def decay_residuals(xp, p, t, y):
    amplitude, rate, offset = p
    return amplitude * xp.exp(-rate * t) + offset - y


def peaks(xp, p, t):
    """A line and Gaussian peaks, each with a height, a centre and a width."""
    y = p[0] + p[1] * t
    for i in range(2, len(p), 3):
        y = y + p[i] * xp.exp(-0.5 * ((t - p[i + 1]) / p[i + 2]) ** 2)
    return y


def ringing(xp, p, t):
    """Damped oscillations, each with an amplitude, a rate, a frequency and a phase."""
    return sum(p[i] * xp.exp(-p[i + 1] * t) * xp.cos(p[i + 2] * t + p[i + 3]) for i in range(0, len(p), 4))


def peak_residuals(xp, p, t, y):
    return peaks(xp, p, t) - y


def oscillation_residuals(xp, p, t, y):
    amplitude, rate, frequency, phase = p
    return amplitude * xp.exp(-rate * t) * xp.cos(frequency * t + phase) - y


def reaction_diffusion(xp, u):
    inner = u[1:-1]
    change = 400.0 * (u[2:] - 2 * inner + u[:-2]) + inner - inner**3
    return xp.concatenate([-u[:1], change, -u[-1:]])


def bratu(xp, x):
    side = round(x.shape[0] ** 0.5)
    u = x.reshape((side, side))
    inner = u[1:-1, 1:-1]
    laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * inner
    return xp.ravel(laplacian + 0.01 * xp.exp(inner))


LORENZ_STEPS = 10


def lorenz_step(x, y, z, sigma, rho, beta, dt=0.01):
    def rates(x, y, z):
        return sigma * (y - x), x * (rho - z) - y, x * y - beta * z

    ax, ay, az = rates(x, y, z)
    bx, by, bz = rates(x + dt / 2 * ax, y + dt / 2 * ay, z + dt / 2 * az)
    cx, cy, cz = rates(x + dt / 2 * bx, y + dt / 2 * by, z + dt / 2 * bz)
    dx, dy, dz = rates(x + dt * cx, y + dt * cy, z + dt * cz)
    return (
        x + dt / 6 * (ax + 2 * bx + 2 * cx + dx),
        y + dt / 6 * (ay + 2 * by + 2 * cy + dy),
        z + dt / 6 * (az + 2 * bz + 2 * cz + dz),
    )


def lorenz_stepper(xp, p):
    """Runge-Kutta steps on scalars, as a function of the initial state and the parameters."""
    x, y, z, sigma, rho, beta = (p[i] for i in range(6))
    for _ in range(LORENZ_STEPS):
        x, y, z = lorenz_step(x, y, z, sigma, rho, beta)
    return xp.stack([x, y, z])


def rosenbrock(xp, x):
    return xp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def mlp_loss(xp, theta, inputs, targets):
    return xp.mean((mlp_of_weights(xp, theta, inputs) - targets) ** 2)


def logistic_log_likelihood(xp, w, features, labels):
    z = features @ w
    return xp.sum(labels * z - xp.log1p(xp.exp(z)))


def chain_forces(xp, x):
    return [xp.sin(x[i + 1] - x[i]) - 0.1 * x[i] * x[i] for i in range(len(x) - 1)]


def chain_stacked(xp, x):
    return xp.stack(chain_forces(xp, x))


def chain_buffered(xp, x):
    out = xp.zeros(len(x) - 1)
    for i, force in enumerate(chain_forces(xp, x)):
        out[i] = force
    return out


def recurrence_stacked(xp, h, W, b):
    states = []
    for _ in range(20):
        h = dense(xp, h, W, b)
        states.append(h)
    return xp.stack(states)


def recurrence_buffered(xp, h, W, b):
    states = xp.empty((20, len(h)))
    for step in range(20):
        h = dense(xp, h, W, b)
        states[step] = h
    return states
