"""Constructs the services and connects them to one database."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path

from bot.services.channels import ChannelService
from bot.services.corpus_cache import CorpusCache
from bot.services.deletion import DeletionService
from bot.services.guild_lifecycle import GuildLifecycleService
from bot.services.ingestion import MessageIngestor
from bot.services.moderation import ModerationService
from bot.services.operator_deletion import OperatorDeletionService
from bot.services.sentences import SentenceService
from bot.services.settings import SettingsService
from bot.services.storage_quota import StorageQuota
from bot.services.worker_pool import WorkerPool
from bot.services.write_queue import WriteQueue
from bot.settings import Settings
from bot.storage.database import Database, open_database
lazy from bot.names.model import ModelCache
lazy from bot.services.file_import import FileImportService, UploadService
lazy from bot.services.gifs import GifService
lazy from bot.services.history.backfill import BackfillService
lazy from bot.services.history.server_backfill import ServerBackfillService
lazy from bot.services.history.store import HistoryStore
lazy from bot.services.imitation import ImitationService
lazy from bot.services.maintenance import MaintenanceService
lazy from bot.services.names import NameService, ThemeService
lazy from bot.services.privacy import PrivacyService
lazy from bot.services.quiz import QuizService
lazy from bot.services.server_voice import ServerVoiceService


class Services:
    """A service that few terminal commands use is imported and constructed on first use."""

    def __init__(
        self,
        database: Database,
        memory_budget_mb: float,
        storage_limit_mb: float = Settings.server_storage_limit_mb,
    ) -> None:
        self.database = database
        self.write_queue = WriteQueue()
        self.worker_pool = WorkerPool()
        self.corpus_cache = CorpusCache(database, self.worker_pool, int(memory_budget_mb * 2**20))
        self.deletion = DeletionService(database, self.corpus_cache, self.write_queue)
        self.channels = ChannelService(database, self.deletion)
        self.settings = SettingsService(database, self.channels, self.deletion)
        self.moderation = ModerationService(database, self.deletion)
        self.guild_lifecycle = GuildLifecycleService(
            database, self.corpus_cache, self.write_queue, self.deletion, self.channels
        )
        self.quota = StorageQuota(database, storage_limit_mb)
        self.ingestor = MessageIngestor(
            database,
            self.corpus_cache,
            self.write_queue,
            self.deletion,
            self.guild_lifecycle,
            self.quota,
        )
        self.sentences = SentenceService(
            database, self.corpus_cache, self.write_queue, self.channels, self.moderation
        )
        self.operator_deletion = OperatorDeletionService(self.deletion, self.channels)

    @cached_property
    def history(self) -> HistoryStore:
        return HistoryStore(self.database, self.write_queue, self.ingestor)

    @cached_property
    def backfills(self) -> BackfillService:
        return BackfillService(self.database, self.write_queue, self.channels)

    @cached_property
    def server_backfills(self) -> ServerBackfillService:
        return ServerBackfillService(self.database, self.write_queue, self.channels, self.backfills)

    @cached_property
    def file_import(self) -> FileImportService:
        return FileImportService(self.database, self.deletion, self.corpus_cache, self.worker_pool)

    @cached_property
    def uploads(self) -> UploadService:
        return UploadService(self.channels, self.file_import, self.quota)

    @cached_property
    def privacy(self) -> PrivacyService:
        return PrivacyService(self.database, self.write_queue, self.deletion, self.channels)

    @cached_property
    def server_voice(self) -> ServerVoiceService:
        return ServerVoiceService(
            self.database, self.write_queue, self.corpus_cache, self.sentences
        )

    @cached_property
    def imitation(self) -> ImitationService:
        return ImitationService(self.database, self.sentences)

    @cached_property
    def quiz(self) -> QuizService:
        return QuizService(self.database, self.write_queue, self.sentences, self.imitation)

    @cached_property
    def gifs(self) -> GifService:
        return GifService(
            self.database, self.write_queue, self.channels, self.moderation, self.deletion
        )

    @cached_property
    def themes(self) -> ThemeService:
        return ThemeService(self.database, self.moderation, self._name_models)

    @cached_property
    def names(self) -> NameService:
        names = NameService(
            self.themes, self.moderation, self.sentences, self._name_models, self.worker_pool
        )
        self.corpus_cache.change_listeners.append(names.evict_channel_model)
        return names

    @cached_property
    def maintenance(self) -> MaintenanceService:
        return MaintenanceService(self.database, self.corpus_cache, self.deletion)

    @cached_property
    def _name_models(self) -> ModelCache:
        return ModelCache()


@asynccontextmanager
async def open_services(
    path: Path,
    memory_budget_mb: float,
    *,
    key: str | None = None,
    create: bool = True,
    storage_limit_mb: float = Settings.server_storage_limit_mb,
) -> AsyncIterator[Services]:
    """Open the database at `path` and yield its services. On exit, finish the pending writes."""
    async with open_database(path, key=key, create=create) as database:
        services = Services(database, memory_budget_mb, storage_limit_mb)
        try:
            await services.deletion.replay_log()
            yield services
        finally:
            await services.write_queue.close()
            await services.worker_pool.close()
            await services.corpus_cache.close()
