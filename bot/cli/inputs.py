"""Opens a command's input: a file or pipe, the database, or a corpus from either."""

import io
import os
import signal
import stat
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
lazy import asyncio
lazy import shutil
lazy import tempfile

from bot.cli import console
from bot.cli.options import require_at_most_one
from bot.errors import BadInputError, NoDatabaseError, NoResultError
lazy from bot.importers.input_file import EncodingError
lazy from bot.markov.corpus import Corpus
lazy from bot.models import Message
lazy from bot.services.container import Services, open_services
lazy from bot.services.file_corpus import build_corpus, load_sample_corpus, read_messages
lazy from bot.settings import Settings

# Takes a corpus, and a predicate that is true for text containing a blocked word of its guild.
type CorpusOperation[T] = Callable[[Corpus, Callable[[str], bool]], T]

_STANDARD_INPUT = Path("-")


@contextmanager
def open_input(path: Path, encoding: str | None = None) -> Iterator[BinaryIO]:
    """Open `path` as the seekable UTF-8 stream that the importers need.

    Standard input, a pipe, and a file with an `encoding` are copied to a temporary file.
    """
    try:
        with ExitStack() as stack:
            is_stdin = path == _STANDARD_INPUT
            stream = _get_stdin() if is_stdin else stack.enter_context(path.open("rb"))
            if is_stdin or encoding or not stream.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                if encoding:
                    copy.writelines(map(str.encode, io.TextIOWrapper(stream, encoding)))
                else:
                    shutil.copyfileobj(stream, copy)
                copy.seek(0)
                stream = copy
            yield stream
    except UnicodeError as error:
        raise BadInputError(f"{path}: the text is not {encoding}. Check --encoding.") from error
    except EncodingError as error:
        raise BadInputError(
            f"{error} Or give its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from error
    except OSError as error:
        raise BadInputError(
            f"{path}: the file cannot be read ({error.strerror}). Check its path and permissions."
        ) from error


def _get_stdin() -> BinaryIO:
    # `sys.stdin` is None if the shell has closed its file descriptor.
    return sys.stdin.buffer if sys.stdin else io.BytesIO()


def is_stdin_redirected() -> bool:
    """Return whether standard input is a pipe or a file, rather than a terminal or /dev/null."""
    try:
        mode = os.fstat(_get_stdin().fileno()).st_mode
    except OSError, ValueError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def run_with_services[T](
    operation: Callable[[Services], Awaitable[T]], *, create: bool = False
) -> T:
    """Run `operation` on the configured database. If that is missing, create it only if `create`.

    SIGTERM, like SIGINT, cancels `operation`, waits for its cleanup and raises KeyboardInterrupt.
    """
    settings = Settings.load()

    async def run_operation() -> T:
        task = asyncio.current_task()
        assert task is not None
        with suppress(NotImplementedError):  # Windows event loops have no signal handlers.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with open_services(
            settings.database_path,
            settings.memory_budget_mb,
            key=settings.database_key,
            create=create,
        ) as services:
            return await operation(services)

    try:
        return asyncio.run(run_operation())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def run_with_corpus[T](
    channel_id: int | None,
    input_paths: Sequence[Path],
    encoding: str | None,
    operation: CorpusOperation[T],
    on_result: Callable[[T], bool] = lambda result: False,
) -> T:
    """Run `operation` on the corpus of `channel_id`, of `input_paths`, or else the sample chat.

    Pass its result to `on_result`, and run it again for as long as that returns True.
    """
    require_at_most_one("--channel", channel_id, "--from", input_paths or None)
    if encoding and not input_paths:
        raise BadInputError(f"--encoding {encoding} applies only to files. Give one with --from.")
    if channel_id is not None:
        return _run_with_stored_corpus(channel_id, operation, on_result)
    corpus = _load_file_corpus(input_paths, encoding)
    while on_result(result := operation(corpus, lambda text: False)):
        pass
    return result


def _load_file_corpus(input_paths: Sequence[Path], encoding: str | None) -> Corpus:
    if not input_paths:
        # Reading an inherited pipe unasked could block, or consume a shell loop's input.
        hint = (
            "Standard input is read only with --from -."
            if is_stdin_redirected()
            else "Give --from FILE or --channel ID to use your own."
        )
        console.print_diagnostic(f"Using the sample chat. {hint}")
        return load_sample_corpus()
    return build_corpus(_read_files(input_paths, encoding))


def _read_files(paths: Sequence[Path], encoding: str | None) -> Iterator[Message]:
    for path in dict.fromkeys(paths):
        with open_input(path, encoding) as stream:
            yield from read_messages(stream, str(path))


def _run_with_stored_corpus[T](
    channel_id: int, operation: CorpusOperation[T], on_result: Callable[[T], bool]
) -> T:
    def check_corpus(corpus: Corpus, is_blocked: Callable[[str], bool]) -> None:
        if not len(corpus.get_chain()):
            raise NoResultError(
                f"Nothing is stored for channel {channel_id}. Run /train there or use"
                " `mynah import`. `mynah stats` lists the stored channels."
            )
        if corpus.get_chain().is_partial:
            console.print_diagnostic(
                "Using only the newest messages. Raise MEMORY_BUDGET_MB to use them all."
            )

    async def run_on_channel(services: Services) -> T:
        ref = await services.channels.locate_channel(channel_id)
        await services.sentences.run_with_corpus(ref, check_corpus)
        while on_result(result := await services.sentences.run_with_history(ref, operation)):
            pass
        return result

    try:
        return run_with_services(run_on_channel)
    except NoDatabaseError as error:
        raise NoResultError(f"Nothing is stored. {error}") from error
