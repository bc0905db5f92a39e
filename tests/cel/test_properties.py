"""Laws that hold for any input."""

import json
from contextlib import suppress
from datetime import UTC
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwarden.pipeline.cel.library.catalog import FUNCTIONS
from tagwarden.pipeline.cel.program import CelError, compile_expression
from tagwarden.pipeline.cel.values import MAX_INT, MIN_INT

examples = settings(max_examples=60)
integers = st.integers(MIN_INT, MAX_INT)
scalars = st.none() | st.booleans() | integers | st.floats(allow_nan=False, allow_infinity=False) | st.text()
documents = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


@cache
def program(text):
    return compile_expression(text, "abcd")


def evaluate(text, *values):
    return program(text).evaluate(dict(zip("abcd", values, strict=False)))


@examples
@given(documents)
def test_json_is_a_literal_for_its_own_value(value):
    assert evaluate(f"{json.dumps(value, ensure_ascii=False)} == a", value) is True


@examples
@given(integers, integers)
def test_integer_arithmetic_is_exact_or_fails(a, b):
    for text, exact in (("a + b", a + b), ("a - b", a - b), ("a * b", a * b)):
        if MIN_INT <= exact <= MAX_INT:
            assert evaluate(text, a, b) == exact
        else:
            with pytest.raises(CelError, match="overflow"):
                evaluate(text, a, b)
    assert b in (0, -1) or evaluate("a / b * b + a % b == a && (a % b == 0 || a % b < 0 == (a < 0))", a, b)


@examples
@given(st.text("ab,é"), st.text("ab,", max_size=2), st.integers(1, 5))
def test_joining_undoes_splitting(text, separator, most):
    assert evaluate("a.split(b, c).join(b) == a && size(a.split(b, c)) <= c", text, separator, most)


@examples
@given(st.floats(allow_nan=False), st.datetimes(timezones=st.just(UTC)), st.ip_addresses(network="2000::/3"))
def test_values_survive_a_round_trip_through_text(number, moment, address):
    text = "double(string(a)) == a && timestamp(string(b)) == b && string(ip(c)) == d"
    assert evaluate(text, number, moment, address.exploded, address.compressed)


@examples
@given(st.integers(0, 10**9), st.integers(0, 10**9))
def test_quantities_order_as_their_amounts(a, b):
    expected = (a * 1024 > b * 1000) - (a * 1024 < b * 1000)
    assert evaluate("quantity(a).compareTo(quantity(b))", f"{a}Ki", f"{b}k") == expected


@examples
@given(st.lists(st.integers(0, 4)), st.lists(st.integers(0, 4)))
def test_set_functions_agree_with_their_macros(a, b):
    assert evaluate(
        "sets.contains(a, b) == b.all(x, x in a) && sets.intersects(a, b) == b.exists(x, x in a)", a, b
    )


TOKENS = [*"a b 1 1u 1.5 'x' ( ) [ ] { } , . ? : + - ! == < in && null has size all".split(), '"', "\\"]  # noqa: SIM905


@settings(max_examples=300)
@given(st.lists(st.sampled_from(TOKENS), max_size=8), documents)
def test_any_text_gives_a_value_or_a_cel_error(tokens, value):
    with suppress(CelError):
        compile_expression(" ".join(tokens), "ab").evaluate({"a": value, "b": [value]})


WRAPPERS = {
    "UInt": "uint({})", "bytes": "bytes({})", "Duration": "duration({})", "Timestamp": "timestamp({})",
    "Optional": "optional.of({})", "IP": "ip('::1')", "CIDR": "cidr('10.0.0.0/8')", "URL": "url('/' + {})",
    "Quantity": "quantity({})", "Version": "semver({}, true)", "Format": "format.uri()",
}  # fmt: skip
texts = st.text() | st.sampled_from(
    ["1", "1e9999", "-1e-9999", "%s%d", "%.999f", "1h", "(", "::1", "+99:99", "\0"]
)
ARGUMENTS = {
    "int": integers | st.integers(-2, 4), "UInt": st.integers(0, MAX_INT), "float": st.floats(),
    "bool": st.booleans(), "Timestamp": st.datetimes(), "list": st.lists(documents), "object": documents,
}  # fmt: skip


@settings(max_examples=8)
@given(st.data())
def test_no_function_fails_except_with_a_cel_error(data):
    for name, overloads in FUNCTIONS.items():
        kinds = [kind.__name__ for kind in data.draw(st.sampled_from(overloads)).parameters]
        terms = [
            WRAPPERS.get(kind, "{}").format(variable) for kind, variable in zip(kinds, "abcd", strict=False)
        ]
        if name.startswith("."):
            text = f"{terms[0]}{name}({', '.join(terms[1:])})"
        else:
            text = (
                f"{name}({', '.join(terms)})"
                if name[0].isalpha() and name != "in"
                else f" {name} ".join(terms)
            )
        compiled = program(text)
        values = [data.draw(ARGUMENTS.get(kind, texts)) for kind in kinds]
        with suppress(CelError):
            compiled.evaluate(dict(zip("abcd", values, strict=False)))
