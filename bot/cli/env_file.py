"""Edits .env atomically and durably, since it can hold the only copy of the database key."""

from io import StringIO

from dotenv.parser import parse_stream

from bot.errors import BadInputError
from bot.settings import ENV_FILE, read_env_text
from bot.storage import files


def save_settings(**values: str) -> None:
    """Set each name in `values`, in place if .env has a line for it. Values must need no quotes."""
    lines, missing_values = [], dict(values)
    for name, prefix, line in _parse_lines():
        if name in values:
            line = f"{name}={values[name]}\n"
            missing_values.pop(name, None)
        lines.append(prefix + line)
    _write_lines([*lines, *(f"{name}={value}\n" for name, value in missing_values.items())])


def comment_out_setting(setting_name: str) -> None:
    _write_lines(
        [
            f"{prefix}#{line}" if name == setting_name else prefix + line
            for name, prefix, line in _parse_lines()
        ]
    )


def _parse_lines() -> list[tuple[str, str, str]]:
    """Return each entry's upper-case name, its leading whitespace and its terminated line."""
    entries = []
    for binding in parse_stream(StringIO(read_env_text(ENV_FILE))):
        text = binding.original.string.removesuffix("\n") + "\n"
        line = text.lstrip()
        entries.append(((binding.key or "").upper(), text.removesuffix(line), line))
    return entries


def _write_lines(lines: list[str]) -> None:
    path = ENV_FILE.resolve()
    temporary_path = path.with_name(f"{path.name}.new")
    try:
        temporary_path.unlink(missing_ok=True)
        temporary_path.touch(mode=0o600, exist_ok=False)
        temporary_path.write_text("".join(lines), encoding="utf-8")
        files.copy_owner(path if path.exists() else path.parent, temporary_path)
        files.replace_file(temporary_path, path)
    except OSError as error:
        raise BadInputError(
            f"{path} cannot be written ({error.strerror}). Run mynah in a directory of your own,"
            " or put the settings in the environment."
        ) from error
