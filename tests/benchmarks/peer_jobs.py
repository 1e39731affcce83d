"""Some of the jobs in JAX and scikit-learn. Each takes a `Size` and returns its final loss."""

import warnings

from .job_data import digits_data, heat_data, perceptron_data, weights


def jax_perceptron(size):
    import jax

    jax.config.update("jax_enable_x64", True)
    x, y, *params = perceptron_data()

    def step(params, _):
        loss, grads = jax.value_and_grad(
            lambda w, b: ((jax.nn.sigmoid(x @ w + b) - y) ** 2).mean(), (0, 1)
        )(*params)
        return [p - 0.05 * g for p, g in zip(params, grads)], loss

    run = jax.jit(lambda params: jax.lax.scan(step, params, length=size.steps(20_000))[1][-1])
    return run(params).item()


def jax_mlp(params, x, activation):
    for weight, bias in zip(params[:-2:2], params[1::2]):
        x = activation(x @ weight + bias)
    return x @ params[-2] + params[-1]


def jax_adam(loss_of, lr):
    """`update(state, *batch) -> state, loss`, for a state from `jax_adam_state`."""
    import jax

    def update(state, *batch):
        params, means, squares, t = *state[:3], state[3] + 1
        loss, grads = jax.value_and_grad(loss_of)(params, *batch)
        means = [0.9 * m + 0.1 * g for m, g in zip(means, grads)]
        squares = [0.999 * v + 0.001 * g * g for v, g in zip(squares, grads)]
        params = [
            p - lr / (1 - 0.9**t) * m / (jax.numpy.sqrt(v / (1 - 0.999**t)) + 1e-8)
            for p, m, v in zip(params, means, squares)
        ]
        return (params, means, squares, t), loss

    return update


def jax_adam_state(arrays):
    import jax

    params = [array.T.copy() for array in arrays]  # JAX's own layout, (in, out), is its faster one.
    zeros = [[0 * p for p in params] for _ in range(2)]
    return jax.device_put((params, *zeros, params[0].dtype.type(0)))


def jax_cross_entropy(logits, y):
    import jax

    return -jax.numpy.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1).mean()


def jax_digits(size):
    import jax

    def loss_of(params, x, y):
        return jax_cross_entropy(jax_mlp(params, x, jax.nn.relu), y)

    x, y = digits_data()
    batches = jax.device_put([(x[i : i + 32], y[i : i + 32]) for i in range(0, len(x), 32)])
    step = jax.jit(jax_adam(loss_of, 1e-4), donate_argnums=0)
    state = jax_adam_state(weights(64, size.units(64), 10))
    for _ in range(size.steps(200)):
        for batch in batches:
            state, _ = step(state, *batch)
    return jax.jit(loss_of)(state[0], x, y).item()


def jax_heat(size):
    import jax

    inside, edge, known = heat_data()

    def loss_of(params):
        slopes = jax.grad(lambda points: jax_mlp(params, points, jax.numpy.tanh).sum())
        curvatures = jax.grad(lambda points: slopes(points)[:, 0].sum())
        residual = slopes(inside)[:, 1] - 0.1 * curvatures(inside)[:, 0]
        return (residual**2).mean() + ((jax_mlp(params, edge, jax.numpy.tanh) - known) ** 2).mean()

    step = jax.jit(jax_adam(loss_of, 1e-4), donate_argnums=0)
    state = jax_adam_state(weights(2, size.units(32), size.units(32), 1))
    for _ in range(size.steps(4000)):
        state, loss = step(state)
    return loss.item()


def sklearn_digits(size):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import log_loss
    from sklearn.neural_network import MLPClassifier

    arrays = iter(weights(64, size.units(64), 10))

    class FromSameWeights(MLPClassifier):
        def _init_coef(self, *_):
            return next(arrays).T.copy(), next(arrays)

    epochs = size.steps(200)
    model = FromSameWeights(size.units(64), alpha=0, batch_size=32, learning_rate_init=1e-4)
    model.set_params(shuffle=False, max_iter=epochs, n_iter_no_change=epochs)
    x, y = digits_data()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return log_loss(y, model.fit(x, y).predict_proba(x))


PEER_JOBS = {
    "jax": {"perceptron": jax_perceptron, "digits": jax_digits, "heat": jax_heat},
    "sklearn": {"digits": sklearn_digits},
}
