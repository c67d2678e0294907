"""Limits the work of one request, and marks where a thread can be paused or cancelled.

Work is counted in steps of roughly a microsecond, not in time, so that a request with a random
seed has the same result on every machine. A step count must therefore not depend on any cache that
outlives the request. The limit and the checkpoint hook are context variables, so that they apply
to every loop without being passed through each function.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import islice

from bot.errors import NoResultError

_STEPS_PER_REQUEST = 600_000
_STEPS_PER_SENTENCE = 40_000
_ARRAY_ELEMENTS_PER_STEP = 128
_NEAR_LIMIT_FRACTION = 0.8


class WorkLimitError(NoResultError):
    """A request has spent all its steps."""


@dataclass(slots=True)
class WorkBudget:
    max_steps: float
    spent_steps: int = 0


_current_budget: ContextVar[WorkBudget | None] = ContextVar("budget", default=None)
_checkpoint_hook: ContextVar[Callable[[], None]] = ContextVar("hook", default=lambda: None)


def get_step_limit(sentence_count: int) -> int:
    """Return the `max_steps` of a request for `sentence_count` sentences."""
    return _STEPS_PER_REQUEST + _STEPS_PER_SENTENCE * sentence_count


@contextmanager
def limit_work(max_steps: float) -> Iterator[WorkBudget]:
    """Make `spend_steps` raise WorkLimitError in this context once it exceeds `max_steps`."""
    budget = WorkBudget(max_steps)
    with _current_budget.set(budget):
        yield budget


def take_within_limit[T](results: Iterator[T], count: int) -> list[T]:
    """Return the first `count` of `results`, or those produced within the limit for `count`.

    Raise WorkLimitError if the limit is reached before the first.
    """
    taken: list[T] = []
    try:
        with limit_work(get_step_limit(count)):
            taken.extend(islice(results, count))  # Keeps its items if `results` raises.
    except WorkLimitError:
        if not taken:
            raise
    return taken


@contextmanager
def set_checkpoint_hook(hook: Callable[[], None]) -> Iterator[None]:
    """Call `hook` at every checkpoint in this context. It may block, or raise to cancel."""
    with _checkpoint_hook.set(hook):
        yield


def run_checkpoint() -> None:
    """Call the hook. Work that spends no steps, such as loading, calls this directly."""
    _checkpoint_hook.get()()


def iter_with_checkpoints[T](items: Iterable[T]) -> Iterator[T]:
    for item in items:
        run_checkpoint()
        yield item


def spend_steps(step_count: int) -> None:
    """Count `step_count` against the current limit, if there is one."""
    run_checkpoint()
    if budget := _current_budget.get():
        budget.spent_steps += step_count
        if budget.spent_steps > budget.max_steps:
            raise WorkLimitError(
                "Nothing new was found within the work limit of one request. The text may be too"
                " repetitive. Try other options, or try again when more is learned."
            )


def is_limit_near() -> bool:
    """Return whether a search should stop and return the best result that it has."""
    budget = _current_budget.get()
    return budget is not None and budget.spent_steps > budget.max_steps * _NEAR_LIMIT_FRACTION


def spend_array_steps(length: int) -> None:
    """Count one vectorized pass over `length` elements."""
    spend_steps(1 + length // _ARRAY_ELEMENTS_PER_STEP)
