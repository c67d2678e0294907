from contextlib import nullcontext

import pytest

from bot.errors import StorageError
from bot.storage.database import open_database
from bot.storage.locks import lock_database, lock_shards
from tests.platforms import requires_unix


@pytest.mark.parametrize(
    ("first_shards", "second_shards", "have_common_guilds"),
    [
        ((None, None), (None, None), True),
        ((None, None), (2, [1]), True),
        ((2, [1]), (2, None), True),
        ((4, [0, 1]), (4, [1, 2]), True),
        ((4, [0, 1]), (4, [2, 3]), False),
        ((2, [0]), (4, [2]), True),
        ((2, [0]), (4, [1, 3]), False),
        ((2, [0]), (3, [1]), True),
    ],
)
def test_shards_with_common_guilds_conflict_until_released(
    tmp_path, first_shards, second_shards, have_common_guilds
):
    path = tmp_path / "mynah.db"
    expectation = pytest.raises(StorageError, match="Another Mynah process")
    with (
        lock_shards(path, *first_shards),
        expectation if have_common_guilds else nullcontext(),
        lock_shards(path, *second_shards),
    ):
        pass
    with lock_shards(path, *second_shards), lock_shards(tmp_path / "other.db", *second_shards):
        pass


@requires_unix
async def test_exclusive_lock_and_open_database_exclude_each_other_through_a_symlink(tmp_path):
    path, link = tmp_path / "mynah.db", tmp_path / "link.db"
    link.symlink_to(path)
    async with open_database(path), open_database(link):
        with pytest.raises(StorageError, match="in use"), lock_database(link, exclusive=True):
            pass
    with lock_database(link, exclusive=True), pytest.raises(StorageError, match="being restored"):
        async with open_database(path):
            pass
