import pytest

from bot.storage import phrase_search, reclamation
from bot.storage.database import open_database
from bot.storage.phrase_search import PhraseSearch
from bot.text.phrases import compile_phrase_matcher

INSERT_MESSAGE = (
    "INSERT INTO message_contents (chain_id, id, origin, edited_at, text) VALUES (1, ?, 0, 0, ?)"
)
TEXTS = [
    "I collect MARMOTS",
    "mar**mots** again",
    "mar~~mots",
    "ｍａｒｍｏｔｓ",
    "marmotsville",
    "Straße 100% of_it",
    "strasse, don’t",
    "don't 猫が好き 🙂",
    "a <:Wave:123456789012345678> :)",
]


@pytest.mark.parametrize(
    "phrase",
    [*TEXTS, "marmots", "straße", "STRASSE", "don't", "100%", "of_it", "猫", "🙂", ":)", "%", "_"],
)
async def test_search_equals_matching_every_message(tmp_path, monkeypatch, phrase):
    monkeypatch.setattr(phrase_search, "_PAGE_SIZE", 2)
    async with open_database(tmp_path / "mynah.db") as database:
        async with database.transaction() as db:
            await db.execute_many(INSERT_MESSAGE, list(enumerate(TEXTS)))
        matches = await PhraseSearch(database.reader).find_matches(1, phrase)
    assert [TEXTS[match.tombstone_id] for match in matches] == list(
        filter(compile_phrase_matcher(phrase), TEXTS)
    )


@pytest.mark.parametrize("should_reclaim", [False, True])
async def test_repeated_search_reflects_changes_since_the_first(
    tmp_path, monkeypatch, should_reclaim
):
    monkeypatch.setattr(reclamation, "_MIN_ERASED_BYTES", 1)
    async with open_database(tmp_path / "mynah.db") as database:
        search = PhraseSearch(database.reader)

        async def find_ids():
            return [match.tombstone_id for match in await search.find_matches(1, "marmots")]

        async with database.transaction() as db:
            texts = ["marmots", "marmots", "stamps", "stamps", "marmots " * 100]
            await db.execute_many(INSERT_MESSAGE, list(enumerate(texts)))
        assert await find_ids() == [0, 1, 4]
        async with database.transaction() as db:
            await db.execute("DELETE FROM messages WHERE id IN (1, 2, 4)")
            await db.execute_many(INSERT_MESSAGE, [(1, "stamps"), (2, "marmots"), (-1, "marmots")])
        if should_reclaim:
            assert [step async for step in reclamation.reclaim_space(database)]
        assert await find_ids() == [-1, 0, 2]
