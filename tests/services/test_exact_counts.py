"""A state machine test: the chain always equals one rebuilt from the remaining messages."""

import asyncio
import shutil
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from bot import snowflakes
from bot.errors import NoResultError
from bot.markov.corpus import Corpus
from bot.markov.generation import generate_sentences
from bot.markov.request import Mode, SentenceRequest
from bot.models import Message
from bot.services.container import open_services
from bot.services.history.audit import HistoryAuditService
from bot.services.history.conflicts import EditConflictResolver
from bot.services.history.source import HistoryChannel, HistoryEntry, MessageDeletedError
from bot.storage.maintenance import create_backup
from bot.text.tokens import LETTERS, WORDS
from tests.naive import count_transitions_naively, read_transition_counts
from tests.services.helpers import CHANNEL_REF, GUILD_ID

words = st.sampled_from(["tea", "Tea,", "cat", "hat", "the", "🙂", "猫"])
texts = st.lists(words, max_size=6).map(" ".join)
author_ids = st.integers(1, 3)


class FakeHistorySource:
    def __init__(self, messages):
        self.messages = messages

    async def open_channel(self, guild_id, chain_id):
        return HistoryChannel(CHANNEL_REF, None)

    async def fetch_page(self, ref, before_id):
        ids = sorted((key for key in self.messages if key < before_id), reverse=True)
        return [HistoryEntry(key, ref, self.messages[key]) for key in ids]

    async def fetch_message(self, ref, message_id):
        if message_id not in self.messages:
            raise MessageDeletedError
        return self.messages[message_id]


class ChannelStateMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner = asyncio.Runner()
        self.run = self.runner.run
        self.directory = tempfile.TemporaryDirectory()
        self.path = Path(self.directory.name, "mynah.db")
        self.backup_path = self.path.with_name("backup")
        self.start_services()
        self.clock = snowflakes.from_current_time() - snowflakes.DAY // 2
        self.run(self.services.channels.start_learning(CHANNEL_REF, self.advance_clock()))
        self.history = {}  # Every message that Discord could return again.
        self.remaining = {}
        self.rejected_ids = set()
        self.opted_out_ids = set()
        self.pauses = []  # Ranges of ids.
        self.blocked_words = set()
        self.backup = None  # What a restore returns to. Erasures apply to it too.

    @property
    def is_paused(self):
        return any(pause.stop == snowflakes.MAX_ID for pause in self.pauses)

    def start_services(self):
        self.stack = AsyncExitStack()
        context = open_services(self.path, 16)
        self.services = self.run(self.stack.enter_async_context(context))

    def teardown(self):
        self.run(self.stack.aclose())
        self.runner.close()
        self.directory.cleanup()

    def advance_clock(self):
        self.clock += 1
        return self.clock

    def deliver_message(self, message):
        async def ingest_message():
            self.services.ingestor.enqueue_message(CHANNEL_REF, message)
            await self.services.write_queue.wait_for_writes(10)

        self.run(ingest_message())
        self.history[message.id] = message
        self.expect_message(message)

    def expect_message(self, message):
        """Update the model for the current version of `message` being offered to the bot."""
        if message.id in self.rejected_ids or any(message.id in pause for pause in self.pauses):
            return
        if any(message.edited_at in pause for pause in self.pauses):
            message = message._replace(text="")
        stored = self.remaining.get(message.id)
        is_text_replaced = stored and stored.text not in ("", message.text)
        if is_text_replaced and message.id in self.backup.remaining:
            self.backup.remaining[message.id] = message._replace(text="", edited_at=-1)
        self.remaining[message.id] = message

    def start_learning(self):
        now = self.advance_clock()
        self.run(self.services.channels.start_learning(CHANNEL_REF, now))
        self.pauses = [range(pause.start, min(pause.stop, now)) for pause in self.pauses]

    def mark_deleted(self, predicate):
        for message in filter(predicate, list(self.history.values())):
            self.rejected_ids.add(message.id)
            self.remaining.pop(message.id, None)

    def draw_message(self, data):
        return self.history[data.draw(st.sampled_from(sorted(self.history)))]

    @rule(text=texts, author_id=author_ids)
    def post_message(self, text, author_id):
        message = Message(self.advance_clock(), author_id, text)
        if author_id in self.opted_out_ids:
            self.rejected_ids.add(message.id)
        self.deliver_message(message)

    @initialize(old_texts=st.lists(texts, max_size=4))
    def add_history_and_back_up(self, old_texts):
        for days, text in enumerate(old_texts, 2):
            self.deliver_message(Message(self.clock - days * snowflakes.DAY, 4, text))
        for author_id, text in enumerate(["the cat", "the hat", "tea 🙂", "the tea"] * 2):
            self.post_message(text, 1 + author_id % 3)
        self.back_up_database()

    @precondition(lambda self: self.history)
    @rule(data=st.data(), text=texts)
    def edit_message(self, data, text):
        original = self.draw_message(data)
        self.deliver_message(original._replace(text=text, edited_at=self.advance_clock()))
        # A stale page of history must not revert the edit.
        self.run(self.services.ingestor.store_messages(CHANNEL_REF, [original]))

    @precondition(lambda self: self.history)
    @rule(data=st.data())
    def delete_message(self, data):
        target = self.draw_message(data)
        self.run(self.services.deletion.delete_messages(CHANNEL_REF.chain_id, [target.id]))
        self.mark_deleted(lambda message: message == target)

    @rule()
    def read_history_again(self):
        self.run(
            self.services.ingestor.store_messages(CHANNEL_REF, list(self.history.values())[::-1])
        )
        for message in self.history.values():
            self.expect_message(message)

    @rule(author_id=author_ids)
    def opt_out(self, author_id):
        self.run(self.services.deletion.opt_out(GUILD_ID, author_id))
        self.opted_out_ids.add(author_id)
        self.mark_deleted(lambda message: message.author_id == author_id)

    @rule(author_id=author_ids)
    def opt_in(self, author_id):
        self.run(self.services.deletion.opt_in(GUILD_ID, author_id, self.advance_clock()))
        self.opted_out_ids.discard(author_id)

    @rule(author_id=author_ids)
    def forget_user(self, author_id):
        self.run(
            self.services.deletion.forget_user(
                CHANNEL_REF.chain_id, author_id, self.advance_clock()
            )
        )
        self.mark_deleted(lambda message: message.author_id == author_id)

    @rule()
    def forget_phrase(self):
        self.run(self.services.deletion.forget_phrase(CHANNEL_REF.chain_id, "CAT"))
        matching_ids = {key for key, message in self.remaining.items() if "cat" in message.text}
        self.mark_deleted(lambda message: message.id in matching_ids)

    @rule()
    def forget_channel_and_restart_learning(self):
        self.run(self.services.deletion.forget_channel(CHANNEL_REF.chain_id))
        self.start_learning()
        self.remaining = {}
        self.backup.remaining = {}

    @precondition(lambda self: self.history)
    @rule(days=st.integers(1, 4))
    def set_and_clear_retention(self, days):
        self.run(self.services.settings.set_retention(CHANNEL_REF, days))
        self.run(self.services.settings.set_retention(CHANNEL_REF, 0))
        cutoff = snowflakes.from_current_time() - days * snowflakes.DAY
        # Only ids up to the newest deleted row stay rejected. An unedited empty message has no row.
        deleted_ids = [
            message.id
            for message in self.remaining.values()
            if message.id < cutoff and (message.text or message.edited_at)
        ]
        self.mark_deleted(lambda message: message.id <= max(deleted_ids, default=0))

    @rule(is_paused=st.booleans())
    def pause_or_resume(self, is_paused):
        if not is_paused:
            self.start_learning()
        elif not self.is_paused:
            self.run(self.services.channels.set_learning(CHANNEL_REF, False, self.advance_clock()))
            self.pauses.append(range(self.clock, snowflakes.MAX_ID))

    @rule()
    def block_word(self):
        self.run(self.services.moderation.block_words(GUILD_ID, "hat"))
        self.blocked_words.add("hat")

    @rule()
    def evict_corpus(self):
        self.services.corpus_cache.evict_corpus(CHANNEL_REF.chain_id)

    @rule()
    def restart_services(self):
        self.run(self.stack.aclose())
        self.start_services()

    @rule()
    def back_up_database(self):
        self.backup_path.unlink(missing_ok=True)
        self.run(create_backup(self.path, self.backup_path))
        self.backup = SimpleNamespace(
            remaining=self.remaining.copy(),
            pauses=self.pauses.copy(),
            blocked_words=self.blocked_words.copy(),
        )

    @rule()
    def restore_backup(self):
        """Follow the manual steps. Settings revert, but erasures and opt-outs do not."""
        self.run(self.stack.aclose())
        for file in self.path.parent.glob("mynah.db*"):
            file.unlink()
        shutil.copy(self.backup_path, self.path)
        self.start_services()
        self.remaining = {
            key: message
            for key, message in self.backup.remaining.items()
            if key not in self.rejected_ids
        }
        self.pauses, self.blocked_words = self.backup.pauses, self.backup.blocked_words.copy()
        self.start_learning()

    @precondition(lambda self: any(message.text for message in self.remaining.values()))
    @rule(data=st.data(), text=texts)
    def edit_and_delete_during_downtime(self, data, text):
        self.run(self.stack.aclose())
        # An unedited empty message has no row.
        self.remaining = {key: m for key, m in self.remaining.items() if m.text or m.edited_at}
        stored_ids = st.sets(st.sampled_from(sorted(self.remaining)))
        for key in data.draw(stored_ids):
            self.history[key] = self.history[key]._replace(
                text=text, edited_at=self.advance_clock()
            )
        for key in data.draw(stored_ids):
            self.rejected_ids.add(key)
            del self.history[key], self.remaining[key]
        self.start_services()
        self.run(self.run_audit())
        for key in list(self.remaining):
            self.expect_message(self.history[key])
        # The audit also stores messages that a restore lost, so compare only the others.
        query = self.services.database.reader.fetch_all("SELECT id, text FROM usable_messages")
        actual = {
            key: text
            for key, text in self.run(query)
            if key in self.remaining or key not in self.history
        }
        assert actual == {key: each.text for key, each in self.remaining.items() if each.text}
        self.read_history_again()

    async def run_audit(self):
        services, source, errors = self.services, FakeHistorySource(self.history), []
        async with services.database.transaction() as db:
            await db.execute("UPDATE chains SET audit_started_at = NULL")  # As if a day had passed.
        resolver = EditConflictResolver(source, services.history, services.ingestor)
        audits = HistoryAuditService(
            source,
            resolver,
            services.history,
            services.database,
            services.write_queue,
            errors.append,
        )
        audits.enqueue_request(GUILD_ID, None)
        audits.start_due_audits(GUILD_ID)
        sql = "SELECT audit_started_at IS NULL OR audit_from IS NOT NULL FROM chains"
        async with asyncio.timeout(20):
            while await services.database.reader.fetch_value(sql) and not errors:
                await services.write_queue.wait_for_writes()
        await audits.close()
        assert errors == []

    @rule(mode=st.sampled_from(Mode), random_seed=st.integers(0, 9))
    def compare_generation_with_rebuilt_corpus(self, mode, random_seed):
        request = SentenceRequest(mode=mode, random_seed=random_seed)
        rebuilt_corpus = Corpus.from_messages(
            [(message.author_id, message.text) for _, message in sorted(self.remaining.items())]
        )
        actual = expected = None
        with suppress(NoResultError):
            actual = self.run(self.services.sentences.generate_sentences(CHANNEL_REF, request))[
                0
            ].text
        with suppress(NoResultError):
            expected = generate_sentences(
                rebuilt_corpus, request, lambda text: self.blocked_words & {*text.lower().split()}
            )
        assert not (self.blocked_words and actual and "hat" in actual.replace(",", "").split())
        assert self.blocked_words or actual == (expected and expected[0].text)

    @invariant()
    def check_counts_match_rebuilt_chain(self):
        for tokenizer, author_id in [(WORDS, None), (WORDS, 1), (LETTERS, None)]:
            included = [
                message
                for message in self.remaining.values()
                if message.text and author_id in (None, message.author_id)
            ]
            actual = self.services.sentences.run_with_corpus(
                CHANNEL_REF,
                lambda corpus, _, key=(tokenizer, author_id): read_transition_counts(
                    corpus.get_chain(*key)
                ),
            )
            assert self.run(actual) == count_transitions_naively(
                tokenizer, [message.text for message in included]
            )


TestChannel = ChannelStateMachine.TestCase
TestChannel.settings = settings(
    max_examples=40, stateful_step_count=40, derandomize=True, deadline=None, database=None
)
