import pytest

from tests.daemon.browser import chromium
from tests.daemon.page.operating import PANEL, Operator


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def operate(browser):
    """`operate(daemon, size)` opens its page. A script error, a dialog or a request that leaves fails the test."""
    operators = []

    def open_page(daemon, size=PANEL, address=None):
        operators.append(Operator(browser, address or f"http://127.0.0.1:{daemon.child.client.port}/", size))
        return operators[-1]

    yield open_page
    for operator in operators:
        operator.context.close()
    assert not [trouble for operator in operators for trouble in operator.trouble]
