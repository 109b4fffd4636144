from contextlib import AsyncExitStack

import httpx
import pytest

from tests.support.api import Api
from tests.support.machine import listening
from tests.support.service import free_port


@pytest.fixture
async def hub(make_api, github, clock):
    """A server on a port, with an admin key and with sign-in."""
    port = free_port()
    resources = make_api(clock=clock, api_keys="root", port=port, **github.settings()).resources
    async with AsyncExitStack() as stack:
        served = await stack.enter_async_context(listening(resources, port))
        http = httpx.AsyncClient(base_url=served.url, trust_env=False)
        api = Api(await stack.enter_async_context(http), resources)
        api.url = served.url
        yield api
