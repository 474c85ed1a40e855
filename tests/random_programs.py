"""Seeded random NumPy programs `f(x, p, t)`, kept as source so that a failure can be read."""

import math
from typing import NamedTuple

import numpy as np

import chunkdiff as cd


class Scale(NamedTuple):
    inputs: tuple  # the shapes that x may have
    lengths: tuple  # of new axes
    data: tuple  # the lengths that p may have
    most: int  # entries of any value
    is_local: bool = False  # each output reads a few inputs only


SCALES = {
    "tiny": Scale(((), (1,), (2,), (3,), (5,), (7,), (2, 3), (3, 1), (2, 1, 3)), (1, 2, 3, 5), (1, 3, 5), 60),
    "small": Scale(((9,), (13,), (16,), (19,), (3, 7), (5, 5), (2, 3, 5)), (2, 4, 7, 9, 17), (6, 11), 400),
    "wide": Scale(((67,), (131,), (9, 13), (7, 17)), (3, 33, 70, 129), (37, 101), 2500),
    "tall": Scale(((2,), (3,), (5,), (9,)), (1, 2, 3), (4099, 6151, 10007), 40_000),
    "long": Scale(((4101,), (12289,), (67, 71), (2053, 3)), (1, 2, 3), (3,), 40_000),
    "local": Scale(((37,), (4101,), (9001,), (67, 71)), (1, 2), (3,), 20_000, is_local=True),
}

UNARY = [
    *[f"np.{name}({{}})" for name in ("sin", "cos", "tanh", "arctan", "arcsinh", "abs", "square")],
    *[f"cd.{name}({{}})" for name in ("relu", "sigmoid", "softplus", "silu", "gelu")],
    "-{}",
    "{} ** 2",
    "0.25 * {} ** 3",
    "0.5 * {} - 1",
    "{} / 4",
    "t * {}",
    "{} + np.sin(t)",
    "np.exp(-{0} * {0})",
    "np.expm1(np.sin({}))",
    "np.log1p({} ** 2)",
    "np.sqrt(1 + {0} * {0})",
    "1 / (2 + np.cos({}))",
    "np.maximum({}, 0)",
    "np.clip({}, -0.5, 1)",
    "np.where({0} > 0.25, np.log({0}), {0})",
    "np.where({0} < 0.125, 0.0, np.sqrt({0}))",
    "({0} > 0.125) * {0}",
    "cd.detach({0}) * {0}",
]
BINARY = [
    *["{} + {}", "{} - {}", "{} * {}"] * 3,
    "{0} / (1 + {1} * {1})",
    "np.maximum({}, {})",
    "np.minimum({}, {})",
    "np.where({0} > {1}, {0}, 2 * {1})",
    "np.where(({0} > 0.125) & ~({1} > 0.625), {1}, {0} * {1})",
    "np.hypot({}, 1 + {} ** 2)",
    "np.arctan2({}, 2 + np.sin({}))",
    "np.logaddexp({}, {})",
    "(1.5 + np.sin({})) ** np.cos({})",
]


class Program:
    """Each line runs as it is written, so that the next can be chosen to fit the shapes so far."""

    def __init__(self, seed, scale):
        self.rng = rng = np.random.default_rng([seed, list(SCALES).index(scale)])
        self.scale, self.lines, self.branches = SCALES[scale], [], 0
        self.precision = self._pick(["double"] * 4 + ["single", "mixed"])
        self.shape, self.dtype = self._pick(self.scale.inputs), self._dtype()
        self._data = self._pick(self.scale.data), self._dtype()
        self.captured = {"np": np, "cd": cd}
        self.first = self.point()
        self.values = {"x": self.first[0].copy(), "p": self.first[1].copy(), "t": self.first[2]}
        self.live = ["x"]
        if scale == "tall":
            self._new(f"{self._element('x')} * np.sin(p * {self._element('x')})")
        steps = _LOCAL_STEPS if self.scale.is_local else _STEPS
        wanted = len(self.lines) + rng.integers(2, 11)
        while len(self.lines) < wanted:
            self._pick(steps)(self, self._value())
        self._finish()

    def __str__(self):
        arrays = {name: c for name, c in self.captured.items() if isinstance(c, np.ndarray)}
        arrays |= {"x": self.first[0], "p": self.first[1]}
        return self.source + "# " + ", ".join(f"{name}: {c.dtype}{c.shape}" for name, c in arrays.items())

    def point(self, kind="ordinary"):
        """Arguments. Kind "ties" has zeros and equal numbers, and "hostile" has inf or NaN too."""
        x, p = self.like(self.shape), self.rng.normal(size=self._data[0]).astype(self._data[1])
        if kind != "ordinary":
            x, p = np.asarray(np.round(x)), np.round(p)
        for array in [x, p][: self.rng.integers(1, 3)] * (kind == "hostile"):
            array.flat[self.rng.integers(array.size)] = self._pick([np.inf, -np.inf, np.nan])
        return x, p, float(self.rng.uniform(0.5, 1.5))

    def like(self, shape):
        return np.asarray(self.rng.normal(size=shape), self.dtype)

    def _finish(self):
        last = self.live[-1]
        others = [name for name in self.live[:-1] if self._fits(last, name)]
        self._new(f"{last} + {self._pick(others)}" if others and self.rng.random() < 0.7 else last)
        y = self.live[-1]
        self.y_size, body = np.size(self.values[y]), "".join(f"    {line}\n" for line in self._flat_lines())
        self.source = f"def f(x, p, t):\n{body}    return {y}\n"
        weights = self._constant(np.shape(self.values[y]), self.y_size**-0.5)
        exec(f"{self.source}def loss(x, p, t):\n    return np.sum({weights} * f(x, p, t))", self.captured)
        self.f, self.loss = self.captured["f"], self.captured["loss"]

    @property
    def may_be_redone(self):
        """Even at ordinary points: `where` may hide log(0), and in float32 two terms may cancel by chance."""
        cancels = self.precision != "double" and ("arctan2" in self.source or "** np.cos" in self.source)
        return cancels or "np.log(" in self.source

    def _flat_lines(self):
        return "\n".join(self.lines).splitlines()

    def _pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def _dtype(self):
        single = self.precision == "single" or (self.precision == "mixed" and self.rng.random() < 0.5)
        return np.float32 if single else np.float64

    def _value(self):
        return self.live[-1] if self.rng.random() < 0.65 else self._pick(self.live)

    def _shape(self, name):
        return np.shape(self.values[name])

    def _fits(self, a, b):
        try:
            shape = np.broadcast_shapes(self._shape(a), self._shape(b))
        except ValueError:
            return False
        return math.prod(shape) <= self.scale.most

    def _capture(self, array):
        self.captured[name := f"c{len(self.captured)}"] = array
        return name

    def _constant(self, shape, size=1.0):
        array = np.asarray(size * self.rng.normal(size=shape), self._dtype())
        if self.rng.random() < 0.2:
            array[self.rng.random(shape) < 0.4] = 0
        return self._capture(array.copy(order=self._pick("CCF")))

    def _partner(self, a):
        """Something that broadcasts with `a`."""
        names = [name for name in [*self.live, "p"] if self._fits(a, name)]
        if self.rng.random() < 0.75:
            return self._pick(names)
        shape = [n if self.rng.random() < 0.7 else 1 for n in self._shape(a)]
        return self._constant(tuple(shape[self.rng.integers(2) :]))

    def _source_for(self, shape):
        """Something that can be assigned to a region of this shape."""
        names = [name for name in self.live if self._shape(name) in (shape, shape[1:], ())]
        if names and self.rng.random() < 0.6:
            return self._pick(names)
        return self._pick(["0.0", f"{self._constant(shape)} * {self._element(self._value())}"])

    def _element(self, a):
        index = ", ".join(str(self.rng.integers(-n, n)) for n in self._shape(a))
        return f"{a}[{index}]" if index else a

    def _slice(self, n):
        start, stop = self.rng.integers(n // 3 + 1), n - self.rng.integers(n // 3 + 1)
        return self._pick([":", f"{start}:{stop}", f"{start}:", f"{start}::2", "::-1", f"{stop - 1}::-3"])

    def _region(self, a):
        return ", ".join(
            str(self.rng.integers(n)) if n < 100 and self.rng.random() < 0.2 else self._slice(n)
            for n in self._shape(a)
        )

    def _axis(self, a):
        return self.rng.integers(len(self._shape(a)))

    def _run(self, code):
        with np.errstate(all="ignore"):
            exec(code, self.captured, self.values)
        self.lines.append(code)

    def _peek(self, expression):
        with np.errstate(all="ignore"):
            return eval(expression, self.captured, self.values)

    def _new(self, expression):
        """Adds a value and returns its name, unless it is empty or too large."""
        value = self._peek(expression)
        if not 0 < np.size(value) <= self.scale.most:
            return None
        if (largest := np.abs(value).max()) > 8:
            expression = f"({expression}) / {2 ** int(np.log2(largest))}"
        self._run(f"{(name := f'v{len(self.live)}')} = {expression}")
        self.live.append(name)
        return name

    def _writable(self, a):
        """`a`, whose other views then see the write, or a copy."""
        value = self.values[a]
        if not np.ndim(value):
            return self._new(f"{a} * {self._constant((3,))}")
        return a if value.flags.writeable and self.rng.random() < 0.5 else self._new(f"{a}.copy()")

    def unary(self, a):
        self._new(self._pick(UNARY).format(a))

    def binary(self, a):
        self._new(self._pick(BINARY).format(*[a, self._partner(a)][:: self._pick([1, -1])]))

    def cast(self, a):
        if self.precision == "mixed":
            self._new(f"{a}.astype(np.{self._dtype().__name__})")

    def broadcast(self, a):
        n, shape = self._pick(self.scale.lengths), self._shape(a)
        if len(shape) < 3:
            spread = [f"{a}[..., None] * {self._constant((n,))}", f"np.broadcast_to({a}, {(n, *shape)})"]
            self._new(self._pick(spread))

    def outer(self, a):
        b = self._pick([*self.live, "p"])
        if len(self._shape(a)) == len(self._shape(b)) == 1 and np.size(self.values[b]) < 200:
            self._new(self._pick(BINARY).format(f"{a}[:, None]", b))

    def view(self, a):
        if shape := self._shape(a):
            size = math.prod(shape)
            rows = self._pick([n for n in range(1, 14) if size % n == 0])
            order = tuple(self.rng.permutation(len(shape)).tolist())
            views = [f"[{self._region(a)}]"] * 3 + [".T", ".ravel()", f".transpose{order}"]
            self._new(a + self._pick([*views, f".reshape({rows}, -1)", f".reshape(-1, {rows})"]))

    def stencil(self, a):
        if (shape := self._shape(a)) and shape[axis := self._axis(a)] > 2:
            at = f"{a}[" + ":, " * axis
            stencils = [
                f"{at}2:] - 2 * {at}1:-1] + {at}:-2]",
                f"{at}1:] * {at}:-1]",
                f"np.diff({a}, axis={axis})",
                f"np.roll({a}, {self._pick([-2, -1, 1])}, {axis}) * {a}",
                f"np.pad({a}, 1)",
            ]
            self._new(self._pick(stencils))

    def join(self, a):
        if not self._shape(a):
            self._new(f"np.stack([{a}, {self._element(self._value())}, {a} * {a}])")
            return
        b = self._pick([name for name in self.live if self._shape(name) == self._shape(a)])
        parts = [a, self._pick([b, f"np.sin({b})", self._constant(self._shape(a))]), a]
        parts = ", ".join(parts[self.rng.integers(2) :])
        joins = [f"np.concatenate([{parts}], {self._axis(a)})"] * 2
        joins += [f"np.stack([{parts}], {self._pick([0, -1])})"] * (len(self._shape(a)) < 3)
        self._new(self._pick([*joins, f"np.concatenate([{a}.ravel(), {self._value()}.ravel()[:5]])"]))

    def gather(self, a):
        if shape := self._shape(a):
            n = shape[axis := self._axis(a)]
            index = self._capture(self.rng.integers(-n, n, self._pick([n, n // 2 + 1, n + 3])))
            mask = self._capture(self.rng.random(shape) < 0.7)
            gathers = [f"{a}[{':, ' * axis}{index}]"] * 3 + [f"np.repeat({a}, 2, {axis})", f"{a}[{mask}]"]
            self._new(self._pick(gathers))

    def write(self, a):
        a = self._writable(a)
        region = f"{a}[{self._region(a)}]"
        self._run(
            f"{region} {self._pick(['=', '=', '+=', '*='])} {self._source_for(self._peek(region).shape)}"
        )

    def write_masked(self, a):
        a = self._writable(a)
        self._run(self._pick([f"{a}[{a} < 0.125] = 0.5", f"{a} *= np.cos({a})", f"{a}[1:] += {a}[:-1]"]))

    def scatter(self, a):
        a = self._writable(a)
        n, *rest = self._shape(a)
        count = self._pick([n, n // 2 + 1])
        source = self._pick([self._source_for((count, *rest)), f"np.sin({a}[:{count}])"])
        index = self._capture(self.rng.integers(n, size=count))
        forms = ["np.add.at({}, {}, {})", "{}[{}] = {}", "{}[{}] += {}"]
        self._run(self._pick(forms).format(a, index, source))

    def reduce(self, a):
        if not (shape := self._shape(a)):
            return
        axis = self._pick([None, self._axis(a), self._axis(a)])
        names = ["np.sum", "np.sum", "np.mean", "np.max", "np.min", "np.var", "cd.logsumexp"]
        name = self._pick(names + ["np.prod"] * (math.prod(shape) < 10))
        if self.rng.random() < 0.5 or (axis is None and len(self.live) < 4):
            self._new(self._pick(BINARY[:3]).format(a, f"{name}({a}, axis={axis}, keepdims=True)"))
        else:
            self._new(f"{name}({a}, axis={axis})")

    def along_axis(self, a):
        if self._shape(a):
            self._new(
                f"{self._pick(['np.cumsum', 'cd.softmax', 'cd.log_softmax'])}({a}, axis={self._axis(a)})"
            )

    def product(self, a):
        if not (shape := self._shape(a)):
            return
        n, inner = self._pick(self.scale.lengths), shape[-min(len(shape), 2)]
        products = [
            lambda: f"{a} @ {self._constant((shape[-1], n), shape[-1] ** -0.5)}",
            lambda: f"{self._constant((n, inner), inner**-0.5)} @ {a}",
            lambda: f"{self._constant((inner, n), inner**-0.5)}.T @ {a}",
            lambda: f"{a} @ {self._constant(shape[-1:], shape[-1] ** -0.5)}",
        ]
        self._new(self._pick(products)())

    def product_of_values(self, a):
        if not (shape := self._shape(a)):
            return
        products = []
        for b in [*self.live, "p"]:
            if other := self._shape(b):
                size = math.prod(shape) * math.prod(other) / shape[-1] ** 2
                if size <= self.scale.most and len(other) < 3:
                    products += [f"{a} @ {b}"] * (other[0] == shape[-1])
                    products += [f"{a} @ {b}.T"] * (other[-1] == shape[-1])
        if len(shape) == 3 and shape[1] < 200:
            products.append(f"np.einsum('bij,bkj->bik', {a}, {a})")
        if products:
            self._new(self._pick(products))

    def solve(self, a):
        if 0 < len(shape := self._shape(a)) < 3 and (n := shape[0]) < 20:
            matrix = f"np.eye({n}) + np.sin({self._constant((n, n))} * {self._element(a)}) / {2 * n}"
            self._new(f"np.linalg.solve({matrix}, {a})")

    def branch(self, a):
        if self.branches < 2:
            self.branches += 1
            one, other = [self._pick(UNARY).format(a) for _ in range(2)]
            self._new(f"{one} if {self._element(self._value())} > 0.125 else {other}")

    def scalar_loop(self, a):
        if len(self._shape(a)) != 1:
            self._new(self._pick(BINARY).format(self._element(a), self._element(self._value())))
            return
        n, body = min(self._shape(a)[0], 12), self._pick(BINARY)
        if self.rng.random() < 0.5:
            self._new(f"np.stack([{', '.join(body.format(f'{a}[{i}]', f'{a}[{i - 1}]') for i in range(n))}])")
        else:
            out = self._writable(a)
            self._run(
                f"for i in range({n}):\n    {out}[i] = np.sin({body.format(f'{a}[i]', f'{out}[i - 1]')})"
            )


_LOCAL_STEPS = [
    *[Program.unary, Program.binary] * 4,
    *[Program.view, Program.stencil] * 2,
    *[Program.cast, Program.broadcast, Program.join, Program.gather, Program.branch],
    *[Program.write_masked],
]
_STEPS = [
    *_LOCAL_STEPS,
    *[Program.reduce, Program.product, Program.write] * 3,
    *[Program.product_of_values, Program.scalar_loop] * 2,
    *[Program.outer, Program.scatter, Program.along_axis, Program.solve, Program.cast],
]
