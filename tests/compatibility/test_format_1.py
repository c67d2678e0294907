"""A database of released format 1 opens with all of its contents.

format_1.sqlite was written by commit e437e86 from the sample chat, with rows in every table. Never
regenerate it. Message number N (from 1) was sent N minutes after START by member 1 + (N - 1) % 5.

| Chain | Contents |
|---|---|
| 100 | Messages 1-400, 401-420 in public thread 101, and 40 uploaded lines |
| 102 | A private thread of 100: messages 421-440 and an unfinished /train |
| 200 | Messages 441-480; paused, with replies off and a retention |
| 300 | 60 imported lines by three named authors, in no known guild |
| 400 | An import that was killed |
"""

import shutil
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from bot import snowflakes
from bot.errors import StorageError
from bot.markov.request import SentenceRequest
from bot.models import ChannelRef, LearningState, Message, MessageCounts
from bot.names.request import NameRequest
from bot.services.container import open_services
from bot.storage import metadata

GUILD_ID = 10
START = snowflakes.from_unix_time(1_767_225_600)
CHANNEL = ChannelRef(GUILD_ID, 100)
PAUSED_CHANNEL = ChannelRef(GUILD_ID, 200)
RESPONSE_ID = 1590694894808382669


def get_message_id(number):
    return START + number * snowflakes.MINUTE


@pytest.fixture
async def services(tmp_path):
    path = shutil.copy(Path(__file__).with_name("format_1.sqlite"), tmp_path / "mynah.db")
    async with open_services(path, 64) as services:
        yield services


async def count_new(services, channel, number, author_id):
    message = Message(get_message_id(number), author_id, "a message that history replays")
    return (await services.ingestor.store_messages(channel, [message])).counts.new


@pytest.mark.parametrize(
    ("chain_id", "expected"),
    [
        (100, (374, 4, 1, 40)),
        (102, (16, 4, 1, 0)),
        (200, (24, 3, 1, 0)),
        (300, (60, 3, 1, 60)),
        (400, (0, 0, 0, 0)),
    ],
)
async def test_messages_are_kept(services, chain_id, expected):
    assert await services.channels.get_totals(chain_id) == expected


async def test_edited_text_is_kept_and_generates(services):
    [line] = await services.sentences.generate_sentences(CHANNEL, SentenceRequest(seed="edited"))
    assert get_message_id(1) in line.source_ids


async def test_opt_outs_and_erasures_still_apply(services):
    assert await count_new(services, CHANNEL, 2000, author_id=5) == 0  # Opted out.
    assert await count_new(services, CHANNEL, 2001, author_id=6) == 0  # Erased by the operator.
    assert await count_new(services, CHANNEL, 3, author_id=3) == 0  # Deleted.
    assert await count_new(services, PAUSED_CHANNEL, 700, author_id=4) == 0  # /forget user.
    assert (
        await count_new(services, PAUSED_CHANNEL, 901, author_id=1) == 0
    )  # Sent during the pause.
    assert await count_new(services, PAUSED_CHANNEL, 701, author_id=1) == 1
    assert await count_new(services, CHANNEL, 2002, author_id=1) == 1


async def test_settings_are_kept(services):
    active, paused = await services.channels.get_state(100), await services.channels.get_state(200)
    assert (active.learning, active.replies_enabled, active.reply_chance) == (
        LearningState.ON,
        True,
        5,
    )
    assert (paused.learning, paused.replies_enabled, paused.retention_days) == (
        LearningState.PAUSED,
        False,
        3650,
    )
    assert await services.moderation.get_blocked_words(GUILD_ID) == ["goose", "normal loaf"]


async def test_threads_are_kept(services):
    assert await services.channels.locate_channel(101) == ChannelRef(None, 100, thread_id=101)
    assert (await services.channels.get_state(102)).parent_id == 100


async def test_uploaded_theme_is_kept(services):
    assert await services.themes.list_guild_themes(GUILD_ID) == ["hill folk"]
    assert (
        len(await services.names.generate_names(CHANNEL, ["hill folk"], NameRequest(count=3))) == 3
    )


async def test_unfinished_train_is_kept(services):
    job = await services.backfills.get_job(102)
    assert (job.before, job.counts) == (get_message_id(421), MessageCounts(16, 0, 4))


async def test_sources_of_a_posted_response_are_kept(services):
    [sources] = await services.sentences.get_sources(100, RESPONSE_ID)
    assert [message.id for message in sources] == [get_message_id(221), get_message_id(329)]


async def test_database_still_belongs_to_its_application(services):
    with pytest.raises(StorageError, match="application 7"):
        await metadata.claim_database(services.database, 8)


async def test_format_1_erasures_are_logged_and_apply_to_another_copy(tmp_path):
    fixture_path, path = Path(__file__).with_name("format_1.sqlite"), tmp_path / "mynah.db"
    async with open_services(shutil.copy(fixture_path, path), 64) as services:
        expected = await services.channels.get_totals()
    with closing(apsw.Connection(str(shutil.copy(fixture_path, path)))) as db:
        db.execute("DELETE FROM cutoffs; DELETE FROM tombstones")  # As in an earlier backup.
    async with open_services(path, 64) as services:
        assert await services.channels.get_totals() == expected
        assert await count_new(services, CHANNEL, 2000, author_id=5) == 0
        assert await count_new(services, CHANNEL, 3, author_id=3) == 0
        assert await count_new(services, PAUSED_CHANNEL, 700, author_id=4) == 0
