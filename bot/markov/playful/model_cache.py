"""Keeps each chain's model, because building one takes far longer than generating a sentence."""

from collections.abc import Collection
from dataclasses import dataclass

from bot.markov.chain import Chain
lazy from bot.markov.playful.model import SwapModel

# These are fractions of a chain's messages that are new since its model was built. Past the first,
# a model that is in use is due for a refresh. Past the second, a request waits for a new one.
_REFRESH_FRACTION = 0.02
_MAX_CHANGED_FRACTION = 0.2


@dataclass
class _CacheEntry:
    model: SwapModel
    change_count: int = 0
    is_refresh_due: bool = False


class ModelCache:
    """The models of one channel, by author id. The id is None for that of all authors."""

    def __init__(self) -> None:
        self._entries: dict[int | None, _CacheEntry] = {}

    @property
    def nbytes(self) -> int:
        return sum(entry.model.nbytes for entry in list(self._entries.values()))

    def load_model(self, chain: Chain, author_id: int | None, *, allow_stale: bool) -> SwapModel:
        """Return the model of `chain`. With `allow_stale`, it may lack the newest few messages."""
        entry = self._entries.get(author_id)
        if entry is None or entry.change_count > allow_stale * _MAX_CHANGED_FRACTION * len(chain):
            entry = self._entries[author_id] = _CacheEntry(SwapModel.from_chain(chain))
        entry.is_refresh_due = entry.change_count > _REFRESH_FRACTION * len(chain)
        return entry.model

    def list_due_authors(self) -> list[int | None]:
        """Return the keys of the models that were used while they lacked many new messages."""
        return [key for key, entry in list(self._entries.items()) if entry.is_refresh_due]

    def record_changes(self, message_ids: Collection[int]) -> None:
        """Count added, edited or deleted messages, and drop each model that had counted one."""
        for author_id, entry in list(self._entries.items()):
            entry.change_count += len(message_ids)
            if entry.model.index.contains_any(message_ids):
                self.discard_model(author_id)

    def discard_model(self, author_id: int | None) -> None:
        self._entries.pop(author_id, None)
