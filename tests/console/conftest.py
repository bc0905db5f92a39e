import pytest

from tests.support.console import Visitor, start_gateway


@pytest.fixture
def gateway(world):
    return start_gateway(world)


@pytest.fixture
def visit():
    """`visit(world)` is a stranger, and `visit(world, user)` has signed in."""
    visitors = []

    def visit(world, user=None):
        visitors.append(Visitor(world.url))
        return visitors[-1].sign_in(user) if user else visitors[-1]

    yield visit
    for visitor in visitors:
        visitor.http.close()
