import io

import pytest

from bot.errors import BadInputError, PermissionDeniedError
from bot.importers.detection import parse_file
from bot.models import ChannelRef, MessageCounts
from bot.services.container import open_services
from tests.services.helpers import CHANNEL_REF, GUILD_ID, has_word, import_text, make_message

LINE = "the quick brown fox jumps over the lazy dog\n"


@pytest.fixture
async def small_services(tmp_path):
    """Services whose limit is about 73 lines."""
    async with open_services(tmp_path / "small.db", 16, storage_limit_mb=0.01) as services:
        await services.channels.start_learning(CHANNEL_REF, 1)
        yield services


async def upload_text(services, text):
    request = await services.uploads.create_request(CHANNEL_REF, 1, len(text))
    parsed_file = parse_file(io.BytesIO(text.encode()), "chat.txt")
    return await services.uploads.import_upload(request, parsed_file, None, print, lambda: None)


async def test_upload_of_one_letter_lines_is_rejected(services):
    with pytest.raises(BadInputError, match="8 times its size"):
        await upload_text(services, "a\n" * 20_000)
    assert await services.database.reader.fetch_value("SELECT count(*) FROM messages") == 0


async def test_upload_over_the_guild_limit_is_rejected_whole(small_services):
    with pytest.raises(PermissionDeniedError, match="SERVER_STORAGE_LIMIT_MB"):
        await upload_text(small_services, LINE * 80)
    assert await upload_text(small_services, LINE * 70) == MessageCounts(new=70)


async def test_full_guild_follows_edits_but_stores_nothing_new_until_it_erases(small_services):
    services, other_ref = small_services, ChannelRef(GUILD_ID + 1, 200)
    message = make_message("I collect marmots")
    await services.ingestor.store_messages(CHANNEL_REF, [message])
    assert await import_text(services, LINE * 80) == MessageCounts(new=80)  # The operator's.

    batch = [message._replace(text="I collect stamps", edited_at=1), make_message("otters")]
    result = await services.ingestor.store_messages(CHANNEL_REF, batch)
    assert result.counts == MessageCounts(known=1, skipped=1)
    assert not await has_word(services, "marmots")
    with pytest.raises(PermissionDeniedError, match="has reached"):
        await upload_text(services, LINE)

    await services.channels.start_learning(other_ref, 1)
    assert (await services.ingestor.store_messages(other_ref, batch)).counts.new == 2
    await services.deletion.forget_phrase(CHANNEL_REF.chain_id, "fox")
    assert (await services.ingestor.store_messages(CHANNEL_REF, batch)).counts.new == 1
