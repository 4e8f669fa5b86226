"""The record through which the driver tells kernels what to work on."""

import numpy as np
from llvmlite import ir

from deltaprop.engines.cpu.compiler.code import Code, Matrix, Variable, element_type
from deltaprop.engines.cpu.compiler.values import I64, Value, minimum
from deltaprop.engines.interface import FACTORS


class WorkItem:
    """A step's rows come in pieces that fit the buffers; a task is one thread's share of a piece."""

    first: Value  # the range of the piece's rows to work on
    stop: Value
    closes: Value  # 1 if this is the step's last piece, and else 0
    done: Value  # rows of this step that earlier pieces held
    step: Value  # steps that the optimiser has taken
    order: Value  # address of this piece's row numbers
    known: Value  # how many row numbers are there, those of later pieces included
    factors: Value  # address of this step's FACTORS
    loss: Variable  # sums that kernels add to
    squares: Variable

    def __init__(self, code: Code, record: ir.Value) -> None:
        self._code = code
        for name, (dtype, offset, *_) in (WORK_ITEM.fields or {}).items():
            field = code.builder.gep(record, [I64(offset // 8)])
            cell = Variable(code.builder, code.builder.bitcast(field, element_type(dtype).as_pointer()))
            setattr(self, name, cell if dtype.kind == "f" else cell.value)

    def _list(self, address: Value, dtype: type) -> Matrix:
        return Matrix(self._code, np.dtype(dtype), address, *[self._code.index(0)] * 3)

    def source_row(self, row: Value) -> Value:
        """Where in the user's data this row of the piece is. Safe to ask for rows far ahead."""
        return self._list(self.order, np.int64)[0, minimum(row, self.known - 1)]

    def factor(self, name: str) -> Value:
        return self._list(self.factors, np.float64)[0, FACTORS.index(name)].to(self._code.real)


_FIELDS = WorkItem.__annotations__
WORK_ITEM = np.dtype(
    {
        "names": list(_FIELDS),
        "formats": [np.float64 if kind is Variable else np.int64 for kind in _FIELDS.values()],
        "itemsize": 256,  # threads don't share a cache line
    }
)
