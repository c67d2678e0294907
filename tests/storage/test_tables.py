"""Every table declares whose rows it holds, and its rows are deleted with their owner."""

import re

import pytest

from bot.storage import deletion
from bot.storage.database import open_database
from bot.storage.tables import TABLES, Event

OWNER_ID, OTHER_ID = 1, 2
PATTERNS_BY_FIELD = {
    "guild_column": r"(guild|server)_id",
    "chain_column": r"(chain|channel)_id",
    "user_column": r"(\w+_)?(author|user|member)_id",
}


@pytest.fixture
async def db(tmp_path):
    async with open_database(tmp_path / "mynah.db") as database, database.transaction() as db:
        yield db


async def list_columns(db, table):
    return await db.fetch_column("SELECT name FROM pragma_table_info(?)", (table.name,))


async def insert_rows(db):
    """Give every owned table one row of OWNER_ID and one of OTHER_ID, in all of its columns."""
    for table in filter(lambda table: table.deleted_on, TABLES):
        columns = await list_columns(db, table)
        constants = {"learning": "on", "scope": "chain" if table.name == "cutoffs" else None}
        for value in (OWNER_ID, OTHER_ID):
            await db.execute(
                f"REPLACE INTO {table.name} VALUES ({', '.join('?' * len(columns))})",
                [constants.get(column, value) for column in columns],
            )


async def list_tables_with_rows(db, owner_id):
    return {
        table.name
        for table in TABLES
        if table.deleted_on
        and await db.fetch_value(
            f"SELECT count(*) FROM {table.name}"
            f" WHERE {table.chain_column or table.guild_column} = {owner_id}"
        )
    }


async def test_every_table_is_declared(db):
    names = await db.fetch_column(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
    )
    assert sorted(names) == sorted(table.name for table in TABLES)


async def test_every_owner_column_is_declared(db):
    undeclared = [
        (table.name, column)
        for table in TABLES
        for column in await list_columns(db, table)
        for field, pattern in PATTERNS_BY_FIELD.items()
        if re.fullmatch(pattern, column) and getattr(table, field) != column
    ]
    assert undeclared == []


def test_only_reviewed_tables_have_no_owner_or_outlive_a_user_erasure():
    assert {table.name for table in TABLES if not table.deleted_on} == {
        "texts",
        "applied_erasures",
        "facts",
    }
    # Another table with a user column needs `deleted_on_opt_out`.
    assert {
        table.name for table in TABLES if table.user_column and not table.deleted_on_opt_out
    } == {
        "messages",
        "cutoffs",
        "ignored_authors",
    }


@pytest.mark.parametrize(
    ("delete", "kept_events"),
    [
        (deletion.reset_chain, {Event.CHAIN_DELETION, Event.GUILD_DELETION}),
        (deletion.delete_chain, {Event.GUILD_DELETION}),
        (deletion.delete_guild, set()),
    ],
)
async def test_rows_are_deleted_with_their_owner(db, delete, kept_events):
    await insert_rows(db)
    await delete(db, OWNER_ID)
    assert await list_tables_with_rows(db, OWNER_ID) == {
        table.name for table in TABLES if table.deleted_on in kept_events
    }
    assert await list_tables_with_rows(db, OTHER_ID) == {
        table.name for table in TABLES if table.deleted_on
    }
