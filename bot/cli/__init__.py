"""The `mynah` command. This package imports lazily, so each command loads only what it uses."""

import atexit
import gc
import os
import sys

from bot.allocator import use_single_arena
from bot.cli import console
from bot.errors import MynahError, NoResultError
lazy from bot.cli.app import mynah


def main() -> None:
    # Mynah multiplies no large matrices, and NumPy imports faster without a thread per core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    use_single_arena()
    # With the default interval, a worker thread delays each event loop iteration by 5 ms.
    sys.setswitchinterval(0.001)
    # The collections at exit would traverse every object, only to free memory.
    atexit.register(gc.freeze)
    console.configure_streams()
    try:
        mynah(prog_name="mynah")
    except MynahError as error:
        console.print_diagnostic(str(error))
        is_no_result = isinstance(error, NoResultError)
        sys.exit(console.EXIT_NO_RESULT if is_no_result else console.EXIT_BAD_INPUT)
