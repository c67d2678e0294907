"""Expected errors. Each message states the cause and the fix, in plain text."""

SAVE_AS_UTF8_HINT = "Save it as UTF-8 and try again."


class MynahError(Exception):
    """Base class of the errors whose message is safe to show to the user."""


class NoResultError(MynahError):
    """The request is valid, but no output can be generated for it."""


class NothingLearnedError(NoResultError):
    """The requested channel or member has no stored messages."""


class BadInputError(MynahError):
    """An option, setting or input file is invalid."""


class NoDatabaseError(BadInputError):
    """The database file does not exist, and the operation does not create one."""


class PermissionDeniedError(MynahError):
    """The user is not allowed to perform the operation."""


class StorageError(MynahError):
    """The database is unusable: full, locked, corrupt or owned by another application."""
