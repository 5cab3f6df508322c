"""Every plot, drawn to a canvas: `python -m tests.benchmarks.plots`."""

import numpy as np
from matplotlib import pyplot

import jaxmoo
from jaxmoo import bezier, gp, identification, plot, problems, surrogate
from tests.benchmarks.timing import header, ms, row, seconds, sized
from tests.calls import KEY, Data, regression


def certified(data):
    design = identification.design(data.n, 2, bounds=(0, 1), epsilon=0.05)
    return [jaxmoo.update(jaxmoo.initialize(design), np.arange(data.n), data.unit(2))]


def searched(data):
    design = surrogate.design([(0, 1)] * 2, 2, budget=data.n)
    state = jaxmoo.update(jaxmoo.initialize(design, KEY), data.unit(2), data.unit(2))
    return [jaxmoo.summarize(state)]


def fitted(data):
    return [gp.condition(**regression(data), lengthscale=0.5, noise=0.01)]


def modelled(data):
    return bezier.fit(t := data.simplex(3), t**2, 3), t**2


# The function, the usual number of rows, and its arguments from a `Data`.
PLOTS = {
    "`front`": (plot.front, 10_000, lambda data: [data.points(2)]),
    "`front`, M = 3": (plot.front, 10_000, lambda data: [data.points(3)]),
    "`front`, M = 6": (plot.front, 1000, lambda data: [data.points(6)]),
    "`domination_depth`": (plot.domination_depth, 10_000, lambda data: [data.points(2)]),
    "`efficient_inputs`": (plot.efficient_inputs, 1000, lambda data: [data.unit(2), data.unit(2)]),
    "`knee`": (plot.knee, 10_000, lambda data: [data.points(2)]),
    "`attainment`": (plot.attainment, 1000, lambda data: [data.points(60).reshape(30, -1, 2)]),
    "`history`": (plot.history, 1000, lambda data: [data.unit(30).T.cumsum(axis=1)]),
    "`bezier`": (plot.bezier, 1000, modelled),
    "`contours`": (plot.contours, None, lambda data: [problems.zdt1, [(0, 1)] * 2]),
    "`surfaces`": (plot.surfaces, None, lambda data: [problems.zdt1, [(0, 1)] * 2]),
    "`effects`": (plot.effects, 100, fitted),
    "`leave_one_out`": (plot.leave_one_out, 100, fitted),
    "`progress`": (plot.progress, 100, searched),
    "`uncertain_front`": (plot.uncertain_front, 100, certified),
}


def drawn(function, arguments):
    def draw():
        function(*arguments)
        pyplot.gcf().canvas.draw()
        pyplot.close()

    return ms(seconds(draw, at_least=0.1)[1])


def main():
    pyplot.switch_backend("agg")
    header("Every plot, ms", "Plot", "N", "N / 10", "N", "10 N")
    for name, (function, n, arguments) in PLOTS.items():
        if n is None:
            row(name, "", "", drawn(function, arguments(None)), "")
        else:
            sizes = sized((n // 10, n, 10 * n), smoke=[12])
            times = (drawn(function, arguments(Data(size))) for size in sizes)
            row(name, f"{n:,}", *times)


if __name__ == "__main__":
    main()
