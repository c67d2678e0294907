import io
from itertools import count

from bot import snowflakes
from bot.importers.detection import parse_file
from bot.models import ChannelRef, Message, Origin
from tests.naive import read_transition_counts

GUILD_ID = 10
CHANNEL_REF = ChannelRef(GUILD_ID, 100)

_id_offsets = count()


def make_message(text, author_id=1, days_ago=0):
    message_id = snowflakes.from_current_time() - days_ago * snowflakes.DAY + next(_id_offsets)
    return Message(message_id, author_id, text)


async def import_text(services, text, ref=CHANNEL_REF, origin=Origin.FILE):
    parsed_file = parse_file(io.BytesIO(text.encode()), "chat.txt")
    return await services.file_import.import_file(parsed_file, ref, origin)


async def get_chain_counts(services, ref=CHANNEL_REF):
    return await services.sentences.run_with_corpus(
        ref, lambda corpus, _: read_transition_counts(corpus.get_chain())
    )


async def has_word(services, word, ref=CHANNEL_REF):
    return await services.sentences.run_with_corpus(
        ref, lambda corpus, _: corpus.get_chain().find_key(word) is not None
    )


def read_database_bytes(services):
    path = services.database.path
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
