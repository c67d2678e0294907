"""Opt-outs reach imported lines that have an author's name but no id."""

import pytest

from bot import snowflakes
from bot.importers.records import ParsedFile, Record
from bot.models import MessageCounts
from tests.services.helpers import CHANNEL_REF, GUILD_ID, has_word, read_database_bytes


async def import_lines(services, *, has_names=True, message_id=None):
    records = [
        Record("I collect marmots", id=message_id, author_name="Wren" if has_names else None),
        Record("I collect stamps", author_name="kit" if has_names else None),
    ]
    return await services.file_import.import_file(ParsedFile("test", iter(records)), CHANNEL_REF)


async def test_opt_out_erases_lines_by_username_and_stores_no_name(services):
    await import_lines(services)
    assert await services.deletion.opt_out(GUILD_ID, 7, "wren") == 1
    assert await import_lines(services) == MessageCounts(known=1, skipped=1)
    assert await has_word(services, "stamps")
    stored_bytes = read_database_bytes(services).lower()
    assert b"marmots" not in stored_bytes
    assert b"wren" not in stored_bytes


async def test_opt_in_ends_the_opt_out_of_the_username(services):
    await services.deletion.opt_out(GUILD_ID, 7, "wren")
    assert await import_lines(services) == MessageCounts(new=1, skipped=1)
    await services.deletion.opt_in(GUILD_ID, 7, snowflakes.from_current_time() - 1, "wren")
    assert await import_lines(services) == MessageCounts(new=1, known=1)


async def test_numeric_username_is_not_taken_for_an_author_id(services):
    records = iter([Record("I collect marmots", author=42)])
    await services.file_import.import_file(ParsedFile("test", records), CHANNEL_REF)
    assert await services.deletion.opt_out(GUILD_ID, 7, "42") == 0


@pytest.mark.parametrize("message_id", [None, 10**17])
@pytest.mark.parametrize("opts_out_first", [False, True])
async def test_second_import_names_the_authors_of_older_rows(services, opts_out_first, message_id):
    await import_lines(services, has_names=False, message_id=message_id)
    steps = [
        lambda: import_lines(services, message_id=message_id),
        lambda: services.deletion.opt_out(GUILD_ID, 7, "wren"),
    ]
    for step in steps[::-1] if opts_out_first else steps:
        await step()
    assert (await services.channels.get_totals()).message_count == 1
    assert b"marmots" not in read_database_bytes(services)
