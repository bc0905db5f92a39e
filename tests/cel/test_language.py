"""The evaluator itself. Its libraries are compared with a real API server in tests/admission."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone
from enum import StrEnum

import pytest

from tagwarden.pipeline.cel.program import CelError, CelSyntaxError, compile_expression
from tagwarden.pipeline.cel.work import Budget


def evaluate(text, **bindings):
    return compile_expression(text, bindings).evaluate(bindings)


@pytest.mark.parametrize(
    "text",
    [
        "1 + 2 * 3 - 4 == 3 && 1-1 == 0 && -7 / 2 == -3 && 0x1Fu == 31u",
        "true != 1 && [true] != [1] && {'a': 1} == {'a': 1.0} && 1 != '1' && null == null",
        "(1 / 0 > 0 || true) && !(1 / 0 > 0 && false) && [0, 1].exists(x, 1 / x == 1)",
        r"""r'\n' == '\\n' && "\u00e9\101\x41" == 'éAA' && size(b'é\xff') == 3 && '''a'b''' == "a'b" """,
        "b'''a''' == b'a' && size(br'\\n') == 2 && '' + r'''\\''' == '\\\\'",
        "[1, 2,].map(x, [3].map(x, x)[0] + x) == [4, 5] // a comment",
        "{'a': {}}.?a.b.c.orValue(1) == 1 && optional.of(1).orValue(1 / 0) == 1",
        "type(1) == int && type(duration('1s')) == google.protobuf.Duration && type(int) == type",
        "[3, 1, 3].sort().distinct().reverse() == [3, 1] && [[1], [[2]]].flatten() == [1, [2]]",
        "['bb', 'a'].sortBy(x, size(x)) == ['a', 'bb'] && lists.range(4).slice(1, 3) == [1, 2]",
        " && ".join(["true"] * 2000),
    ],
    ids=lambda text: text[:40],
)
def test_true_expressions(text):
    assert evaluate(text) is True


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 + 1.0", "no such overload"),
        ("true + 1", "no such overload"),
        ("1 ? 2 : 3", "no such overload"),
        ("{'a': 1}.b", "no such key: b"),
        ("[1][-1]", "index out of bounds"),
        ("[0, 1].all(x, 1 / x == 1)", "division by zero"),
        ("{'a': 1, 'a': 2}", "already exists"),
        ("timestamp(0).getHours('../etc')", "unknown time zone"),
    ],
)
def test_failing_expressions(text, message):
    with pytest.raises(CelError, match=message):
        evaluate(text)


@pytest.mark.parametrize(
    ("text", "message", "column"),
    [
        ("gained +", "unexpected end", 9),
        ("1 = 2", "unexpected '='", 3),
        ("false && gaind", "unknown variable 'gaind'; did you mean 'gained'", 10),
        ("false && gained.exist(1)", "unknown function 'exist'", 17),
        ("gained.all(p, p) && p", "unknown variable 'p'", 21),
        ("gained.all(1, true)", "variable name", 8),
        ("'a'.matches('(')", "error parsing regexp", 13),
        ("size()", "wrong number", 1),
        ("has(gained)", "takes a field", 1),
        ("9223372036854775808", "invalid literal", 1),
        (r"'\q'", "invalid literal", 1),
        ('"' + r"\a" * 200, "unexpected", 1),
    ],
)
def test_mistakes_are_found_before_evaluation_with_their_column(text, message, column):
    with pytest.raises(CelSyntaxError, match=message) as caught:
        compile_expression(text, ["gained"])
    assert caught.value.column == column


def test_python_values_go_in_and_come_out():
    risk = StrEnum("Risk", ["critical"])
    now = datetime(2030, 1, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    assert evaluate("gained.exists(p, p.risk == 'critical')", gained=({"risk": risk.critical},)) is True
    assert evaluate("[now + wait, now.getHours()]", now=now, wait=timedelta(hours=1)) == [
        datetime(2030, 1, 1, 11, tzinfo=UTC),
        10,
    ]


def test_a_missing_binding_is_an_error():
    with pytest.raises(CelError, match="no value for x"):
        compile_expression("x", ["x"]).evaluate({})


DOUBLED = "[1]" + ".map(x, [x, x])" * 60


@pytest.mark.parametrize(
    "text",
    [
        "lists.range(2000).all(a, lists.range(2000).all(b, a + b + a + b + a + b >= 0)) || true",
        "lists.range(1000000000000)",
        "['ab']" + ".map(x, x + x)" * 60,
        "[[1]]" + ".map(x, x + x)" * 60,
        "['aaaaaaaaaa']" + ".map(x, x.replace('a', x))" * 9,
        f"{DOUBLED} == []",
    ],
    ids=["loops", "range", "string", "list", "replace", "shared parts"],
)
def test_work_and_growth_are_bounded(text):
    with pytest.raises(CelError, match="cost limit"):
        evaluate(text)


def test_time_is_bounded_where_steps_are_cheap():
    costly = compile_expression(r"lists.range(5000).exists(n, ''.matches(r'\pL{9}' + string(n)))", [])
    with pytest.raises(CelError, match="cost limit"):
        costly.run({}, Budget(seconds=0.05))


@pytest.mark.parametrize(
    "text", ["[" * 500 + "]" * 500, "!" * 500 + "true", "1" + " + 1" * 500, " " * 100_001]
)
def test_size_and_nesting_are_bounded(text):
    with pytest.raises(CelSyntaxError, match=r"nested|longer"):
        compile_expression(text, [])


def test_threads_can_compile_and_share_programs():
    shared = compile_expression("lists.range(2000).map(x, n).sum()", ["n"])
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: shared.evaluate({"n": evaluate(f"{n} + 0")}), range(32)))
    assert results == [2000 * n for n in range(32)]
