"""An upload stores its messages and enables learning atomically."""

import io

import pytest

from bot import snowflakes
from bot.errors import PermissionDeniedError
from bot.importers.detection import parse_file
from bot.models import LearningState
from tests.services.helpers import CHANNEL_REF, GUILD_ID, has_word

INVALIDATIONS = {
    "pause": lambda services: services.channels.set_learning(
        CHANNEL_REF, False, snowflakes.from_current_time()
    ),
    "forget channel": lambda services: services.deletion.forget_channel(CHANNEL_REF.chain_id),
    "server left": lambda services: services.deletion.forget_guild(GUILD_ID),
}


async def import_upload(services, request):
    parsed_file = parse_file(io.BytesIO(b"I collect marmots"), "chat.txt")
    await services.uploads.import_upload(
        request, parsed_file, None, lambda message_counts: None, lambda: None
    )


@pytest.mark.parametrize("invalidation", INVALIDATIONS)
async def test_upload_is_rejected_after_a_later_pause_or_deletion(services, invalidation):
    request = await services.uploads.create_request(
        CHANNEL_REF, snowflakes.from_current_time(), 100
    )
    await INVALIDATIONS[invalidation](services)
    with pytest.raises(PermissionDeniedError):
        await import_upload(services, request)
    assert (
        await services.channels.get_state(CHANNEL_REF.chain_id)
    ).learning is not LearningState.ON
    assert not await has_word(services, "marmots")


@pytest.mark.parametrize("invalidation", INVALIDATIONS)
async def test_new_upload_enables_learning_again(services, invalidation):
    await INVALIDATIONS[invalidation](services)
    await import_upload(
        services,
        await services.uploads.create_request(CHANNEL_REF, snowflakes.from_current_time(), 100),
    )
    assert (await services.channels.get_state(CHANNEL_REF.chain_id)).learning is LearningState.ON
    assert await has_word(services, "marmots")
