import pytest

from bot.services.container import open_services
from tests.services.helpers import CHANNEL_REF


@pytest.fixture
async def services(tmp_path):
    """Services on a real database, with learning enabled in CHANNEL_REF."""
    async with open_services(tmp_path / "mynah.db", 64) as services:
        await services.channels.start_learning(CHANNEL_REF, 1)
        yield services
