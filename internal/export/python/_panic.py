"""A kernel's panic, in Go's words."""

import math
import re
from collections.abc import Sequence
from decimal import ROUND_HALF_EVEN, ROUND_UP, Context, Decimal
from fractions import Fraction

from ._arithmetic import BITS, float_value, unsigned


class KernelPanic(RuntimeError):
    """A thread has panicked.

    What that launch and the work queued behind it have written is unspecified. All other memory is
    intact, and the GPU goes on working. If several threads panicked, block and thread locate one.
    """

    def __init__(self, message: str, kernel: str, file: str, line: int, block: tuple[int, ...], thread: tuple[int, ...]) -> None:
        super().__init__(message, kernel, file, line, block, thread)
        self.message, self.kernel, self.file, self.line, self.block, self.thread = message, kernel, file, line, block, thread

    def __str__(self) -> str:
        block, thread = (" ".join(map(str, place)) for place in (self.block, self.thread))
        return f"{self.file}:{self.line}: kernel {self.kernel} panicked in block [{block}], thread [{thread}]: {self.message}"


def expand(text: bytes, args: Sequence[int], pool: bytes) -> str:
    """Expand the text of a check, as Weft's ir.Format does."""
    values = iter(args)
    out, first, negative, skipping = b"", True, False, False
    for piece in re.findall(rb"%?.", text, re.DOTALL):
        verb = chr(piece[1]) if len(piece) == 2 else ""
        if verb in ("[", "]"):
            piece, skipping = b"", verb == "[" and negative
        elif verb and verb in "dutfFgGs":
            n = next(values, 0)
            negative, first = negative or (first and verb == "d" and n < 0), False
            if verb == "s":
                start = unsigned("i64", n)
                piece = pool[start : start + unsigned("i64", next(values, 0))]
            else:
                piece = _format(verb, n).encode()
        else:
            piece = piece[:1]
        if not skipping:
            out += piece
    return out.decode(errors="replace")


def _format(verb: str, n: int) -> str:
    if verb in "dut":
        return {"d": str(n), "u": str(unsigned("i64", n)), "t": "true" if n else "false"}[verb]
    text = _format_float("f32" if verb in "fF" else "f64", n)
    return "+" + text if verb.isupper() and text[0] not in "+-" else text


def _format_float(kind: str, bits: int) -> str:
    x = float_value(kind, bits)
    if not math.isfinite(x):
        return "NaN" if math.isnan(x) else "+Inf" if x > 0 else "-Inf"
    magnitude = bits & ((1 << (BITS[kind] - 1)) - 1)
    shortest = _shortest(kind, magnitude) if magnitude else Decimal(0)
    digits, _, exponent = f"{shortest:e}".partition("e")
    text = f"{shortest:f}" if -4 <= int(exponent) < 6 else f"{digits}e{int(exponent):+03d}"
    return "-" + text if math.copysign(1, x) < 0 else text


def _shortest(kind: str, bits: int) -> Decimal:
    """Return the fewest digits that read back as this positive number."""
    below, x, above = (float_value(kind, bits + step) for step in (-1, 0, 1))
    low = (Fraction(below) + Fraction(x)) / 2
    high = (Fraction(x) + Fraction(above)) / 2 if math.isfinite(above) else 2 * Fraction(x) - low
    # A power of two has twice the room above it, so the nearest digits may miss where the next ones up fit.
    contexts = (Context(digits, rounding, traps=[]) for digits in range(1, 18) for rounding in (ROUND_HALF_EVEN, ROUND_UP))
    forms = (context.create_decimal_from_float(x).normalize(context) for context in contexts)
    return next(form for form in forms if low < Fraction(form) < high or (bits % 2 == 0 and Fraction(form) in (low, high)))
