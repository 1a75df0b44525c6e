import pytest

import vecinos


@pytest.fixture
def spanish():
    vecinos.set_language("es")
    yield
    vecinos.set_language(None)
