import os
import stat
from contextlib import suppress

from bot.cli.token_setup import set_up_token
from bot.settings import Settings
from bot.storage.files import is_encrypted
from tests.loopback import BotProcess, LoopbackServer, wait_until
from tests.platforms import requires_unix

# Runs the bot with stdin and stderr on the terminal whose path is the first argument.
TERMINAL_SCRIPT = """
import os, sys
os.setsid()
terminal = sys.argv.pop()
sys.stdin, sys.stderr = open(terminal), open(terminal, "w")
from bot.cli import main
main()
"""


class PseudoTerminal:
    def __init__(self):
        self._master_fd, self._slave_fd = os.openpty()
        os.set_blocking(self._master_fd, False)
        self.path, self._output = os.ttyname(self._slave_fd), b""

    @property
    def output(self):
        with suppress(BlockingIOError):
            self._output += os.read(self._master_fd, 65536)
        return self._output.decode()

    async def respond_to_prompt(self, prompt_number, keys):
        # Input written before the complete prompt is printed is discarded.
        await wait_until(
            lambda: self.output.count("stays hidden): ") == prompt_number, "the prompt"
        )
        os.write(self._master_fd, keys.encode())

    def create_bot_process(self, server, working_directory):
        program, env = ("-c", TERMINAL_SCRIPT), {"DISCORD_TOKEN": None}
        return BotProcess(server, self.path, env=env, directory=working_directory, program=program)


def test_missing_token_without_terminal_prints_instructions(run_cli, working_directory):
    result = run_cli()
    assert (result.exit_code, result.stdout) == (2, "")
    assert "DISCORD_TOKEN=" in result.stderr
    assert not list(working_directory.iterdir())


@requires_unix
async def test_token_is_read_without_echo_saved_with_mode_600_and_used(
    working_directory, write_file
):
    env_file = working_directory / write_file(
        ".env", ["# mine", "DISCORD_TOKEN=", "MEMORY_BUDGET_MB=64"]
    )
    terminal = PseudoTerminal()
    async with (
        LoopbackServer() as server,
        terminal.create_bot_process(server, working_directory) as bot,
    ):
        await terminal.respond_to_prompt(1, f"{server.application_id}\n")
        await terminal.respond_to_prompt(2, f" {server.token} \n")
        await wait_until(lambda: server.command_syncs, "the bot to log in")
        assert await bot.stop() == 0
    assert "Message Content Intent" in terminal.output
    assert "application's id" in terminal.output
    assert server.token not in terminal.output
    key = Settings.load().database_key
    assert env_file.read_text() == (
        f"# mine\nDISCORD_TOKEN={server.token}\nMEMORY_BUDGET_MB=64\nDATABASE_KEY={key}\n"
    )
    assert key not in terminal.output
    assert is_encrypted(working_directory / "data" / "mynah.db")
    assert stat.S_IMODE(env_file.stat().st_mode) == 0o600


@requires_unix
async def test_eof_at_prompt_saves_nothing(working_directory):
    terminal = PseudoTerminal()
    async with (
        LoopbackServer() as server,
        terminal.create_bot_process(server, working_directory) as bot,
    ):
        await terminal.respond_to_prompt(1, "\x04")
        assert await bot.wait_for_exit() == 2
    assert "No token was saved" in terminal.output
    assert not (working_directory / ".env").exists()


def test_existing_plaintext_database_gets_no_key(run_cli, write_file, monkeypatch, capsys):
    run_cli("import", write_file("chat.txt", ["go left"]), "--channel", 5)
    for stream in ("stdin", "stderr"):
        monkeypatch.setattr(f"sys.{stream}.isatty", lambda: True)
    monkeypatch.setattr("bot.cli.token_setup.getpass", lambda *_: "my.token")
    set_up_token()
    assert Settings.load() == Settings(token="my.token")
