"""Scalars and vectors whose Python operators emit LLVM instructions instead of computing."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils

I32, I64 = ir.IntType(32), ir.IntType(64)
Operand: TypeAlias = "Value | float"


def _arithmetic(whole: str, real: str = "", reflected: bool = False) -> Callable[[Any, Operand], Any]:
    def apply(self: "Value", other: Operand) -> "Value":
        operands = [value.ir for value in align(self, other)][:: -1 if reflected else 1]
        if not self.is_real:
            return self.new(getattr(self.builder, whole)(*operands))
        # Fusing a multiply with an add is the only liberty taken: NaN and infinity keep their meaning.
        return self.new(getattr(self.builder, real)(*operands, flags=["contract"]))

    return apply


def _comparison(symbol: str) -> Callable[[Any, Operand], Any]:
    def apply(self: "Value", other: Operand) -> "Value":
        builder = self.builder
        real = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        compare = real if self.is_real else builder.icmp_signed
        return self.new(compare(symbol, *(value.ir for value in align(self, other))))

    return apply


class Value:
    """A scalar that meets a vector is repeated in every lane; a Python number takes its type."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.ir = builder, value
        self.lanes: int = getattr(value.type, "count", 0)  # zero for a scalar
        self.element: ir.Type = value.type.element if self.lanes else value.type
        self.is_real = not isinstance(self.element, ir.IntType)

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", True)
    __floordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("urem")
    __and__, __or__, __xor__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals, differs = _comparison("=="), _comparison("!=")

    def __neg__(self) -> "Value":
        return self.new(self.builder.fneg(self.ir))

    def new(self, value: ir.Value) -> "Value":
        return Value(self.builder, value)

    def shaped(self, element: ir.Type) -> ir.Type:
        return ir.VectorType(element, self.lanes) if self.lanes else element

    def filled(self, number: float) -> "Value":
        scalar = ir.Constant(self.element, float(number) if self.is_real else number)
        return self.new(ir.Constant(self.ir.type, [scalar] * self.lanes) if self.lanes else scalar)

    def splat(self, lanes: int) -> "Value":
        if self.lanes or not lanes:
            return self
        one = self.new(
            self.builder.insert_element(ir.Constant(ir.VectorType(self.element, 1), None), self.ir, I32(0))
        )
        return one.shuffle(one, [0] * lanes)

    def shuffle(self, other: "Value", picks: Sequence[int]) -> "Value":
        """Picks lanes of this vector followed by the other."""
        mask = ir.Constant(ir.VectorType(I32, len(picks)), list(picks))
        return self.new(self.builder.shuffle_vector(self.ir, other.ir, mask))

    def fold(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """Combines all lanes into a scalar, halving their number each time."""
        if self.lanes == 1:
            return self.new(self.builder.extract_element(self.ir, I32(0)))
        half = self.lanes // 2
        return combine(self.shuffle(self, range(half)), self.shuffle(self, range(half, self.lanes))).fold(
            combine
        )

    def total(self) -> "Value":
        return self.fold(Value.__add__)

    def to(self, element: ir.Type) -> "Value":
        """Converts the number; whole numbers count as unsigned."""
        if element == self.element:
            return self
        if self.is_real:
            name = "fpext" if element == ir.DoubleType() else "fptrunc"
        elif isinstance(element, ir.IntType):
            name = "zext" if element.width > self.element.width else "trunc"
        else:
            name = "uitofp"
        return self.new(getattr(self.builder, name)(self.ir, self.shaped(element)))

    def bits_as(self, type_: ir.Type) -> "Value":
        return self.new(self.builder.bitcast(self.ir, type_))

    def lowest_bit(self) -> "Value":
        """The position of the lowest set bit; there must be one."""
        return self.intrinsic("cttz", self.new(ir.IntType(1)(1)))

    def intrinsic(self, name: str, *others: "Value") -> "Value":
        return call(
            self.builder,
            f"llvm.{name}.{mangled(self.ir.type)}",
            self.ir.type,
            self.ir,
            *(o.ir for o in others),
        )


def mangled(type_: ir.Type) -> str:
    if isinstance(type_, ir.VectorType):
        return f"v{type_.count}{type_.element.intrinsic_name}"
    return str(type_.intrinsic_name)


def call(builder: ir.IRBuilder, name: str, returns: ir.Type, *arguments: ir.Value) -> Value:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return Value(
        builder, builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)
    )


def align(*operands: Operand) -> list[Value]:
    values = [operand for operand in operands if isinstance(operand, Value)]
    lanes = max(value.lanes for value in values)
    return [(each if isinstance(each, Value) else values[0].filled(each)).splat(lanes) for each in operands]


def where(condition: Value, yes: Operand, no: Operand) -> Value:
    choices = [choice.splat(condition.lanes).ir for choice in align(yes, no)]
    return condition.new(condition.builder.select(condition.ir, *choices))


def maximum(x: Value, y: Operand) -> Value:
    """NaN in x stays NaN; in this form it is one instruction on x86."""
    return where(x < y, y, x)


def minimum(x: Value, y: Operand) -> Value:
    return where(x > y, y, x)
