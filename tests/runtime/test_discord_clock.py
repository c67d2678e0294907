import time
from email.utils import formatdate

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from bot import snowflakes
from bot.runtime.discord_clock import create_clock_trace
from bot.services.container import open_services
from tests.services.helpers import CHANNEL_REF, make_message

SECONDS_PER_DAY = 86_400


async def receive_response(date_header):
    async def handle_request(request):
        return web.Response(headers={"Date": date_header})

    application = web.Application()
    application.router.add_get("/", handle_request)
    async with (
        TestServer(application, host="127.0.0.1") as server,
        aiohttp.ClientSession(trace_configs=[create_clock_trace()]) as session,
        session.get(server.make_url("/")) as response,
    ):
        assert response.ok


@pytest.mark.parametrize("error_days", [365, -365, 0])
async def test_retention_follows_discords_clock(tmp_path, monkeypatch, error_days):
    monkeypatch.setattr(snowflakes, "_monotonic_offset", None)
    async with open_services(tmp_path / "mynah.db", 16) as services:
        await services.channels.start_learning(CHANNEL_REF, 1)
        messages = [make_message("hello", days_ago=days) for days in (1, 29, 31)]
        await services.ingestor.store_messages(CHANNEL_REF, messages)
        now = time.time()
        monkeypatch.setattr(time, "time", lambda: now + error_days * SECONDS_PER_DAY)
        await receive_response(formatdate(now, usegmt=True))
        await receive_response("not a date")
        assert await services.settings.set_retention(CHANNEL_REF, 30) == 1
