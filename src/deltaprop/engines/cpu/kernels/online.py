"""Online gradient descent that touches only the weights of the inputs that stand out.

Inputs are x = background + s, where s is mostly zero. A step changes every weight in just two ways,
which are kept aside instead of carried out: L2 shrinks all by one factor, and the background moves
all rows alike. So the true weights are

    W = gain * (stored + common), with `common` added to every row,

and x W needs the sum of the stored rows as well, which is kept up to date beside `common`.
"""

from llvmlite import ir

from deltaprop.engines.cpu.compiler.code import Code, Matrix
from deltaprop.engines.cpu.compiler.formulas import Formula
from deltaprop.engines.cpu.compiler.values import Value
from deltaprop.engines.cpu.compiler.work_item import WorkItem
from deltaprop.engines.cpu.kernels.products import panels, widest_line
from deltaprop.engines.cpu.kernels.sparsity import marked

COMMON, ROW_SUM = range(2)  # the rows of `aside`
GAIN, SQUARES, S_SUM, X_SQUARES = range(4)  # the float64 `scalars`; SQUARES is that of the true weights
LEAST_GAIN = 1e-3  # below it, the stored weights are scaled back before they can overflow
WIDE = ir.DoubleType()


def complete_sums(
    code: Code,
    task: WorkItem,
    s: Matrix,
    marks: Matrix,
    background: Value,
    aside: Matrix,
    scalars: Matrix,
    products: Matrix,
    biases: Matrix,
    sums: Matrix,
) -> None:
    """Makes x W of `products`, which come as s times the stored weights, and adds the biases."""
    s_sum, s_squares = (code.variable(background.filled(0)) for _ in range(2))
    for k in marked(code, marks, 0):
        s_sum.value += s[0, k]
        s_squares.value += s[0, k] * s[0, k]
    x_sum, gain = s_sum.value + background * s.width.to(code.real), scalars[0, GAIN].to(code.real)
    scalars[0, S_SUM], scalars[0, X_SQUARES] = (
        s_sum.value,
        s_squares.value + background * (s_sum.value + x_sum),
    )
    for j in code.loop(0, products.width, code.lanes):
        rest = x_sum * aside.vector(COMMON, j) + background * aside.vector(ROW_SUM, j)
        products[0, j] = product = gain * (products.vector(0, j) + rest)
        sums[0, j] = product + biases.vector(0, j)


def step(
    code: Code,
    task: WorkItem,
    optimizer: Formula,
    s: Matrix,
    marks: Matrix,
    background: Value,
    stored: Matrix,
    aside: Matrix,
    scalars: Matrix,
    products: Matrix,
    delta: Matrix,
) -> None:
    """W becomes (1 + decay) W + stride xᵀ delta, which is all that a rule without memory can do."""
    zero, step_size = background.filled(0), task.factor("step_size")

    def first_lane(*inputs: Value) -> Value:
        return optimizer.at(code, *inputs)[0].fold(lambda low, high: low)

    stride = first_lane(task.factor("scale"), step_size, zero, zero, zero)
    # A decay is far below the rounding of 1, so it is found as the step from its own gradient.
    decay = first_lane(task.factor("l2"), step_size, zero, zero, zero) - task.factor("shrink")
    kept = 1 + decay.to(WIDE)

    overlap, delta_squares = code.variable(code.zeros), code.variable(code.zeros)
    for j in code.loop(0, delta.width, code.lanes):
        overlap.value += products.vector(0, j) * delta.vector(0, j)
        delta_squares.value += delta.vector(0, j) * delta.vector(0, j)
    task.squares.value += scalars[0, SQUARES]
    crossing, own = ((stride * each.value.total()).to(WIDE) for each in (overlap, delta_squares))
    growth = 2 * kept * crossing + stride.to(WIDE) * own * scalars[0, X_SQUARES]
    scalars[0, SQUARES] = kept * kept * scalars[0, SQUARES] + growth

    scalars[0, GAIN] *= kept
    with code.when(scalars[0, GAIN] < LEAST_GAIN):
        for matrix in (stored, aside):
            for k in code.loop(0, matrix.height):
                for j in code.loop(0, matrix.width, code.lanes):
                    matrix[k, j] = matrix.vector(k, j) * scalars[0, GAIN].to(code.real)
        scalars[0, GAIN] = kept.filled(1)

    stride /= scalars[0, GAIN].to(code.real)
    for j, width in panels(code, stored.width, widest_line(code.processor)):
        changes = [stride * vector for vector in delta.vectors(0, j, width)]

        def move(
            matrix: Matrix, row: Value | int, factor: Value, j: Value = j, changes: list[Value] = changes
        ) -> None:
            for column, change in enumerate(changes):
                matrix[row, j + column * code.lanes] = (
                    matrix.vector(row, j + column * code.lanes) + factor * change
                )

        move(aside, COMMON, background)
        move(aside, ROW_SUM, scalars[0, S_SUM].to(code.real))
        for k in marked(code, marks, 0):
            move(stored, k, s[0, k])
