import pytest

from afterword import Memory


@pytest.fixture
def memory(server, request):
    with Memory(server.url, user_id=request.node.name) as memory:
        yield memory
