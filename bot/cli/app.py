"""The command group. Without a subcommand, `mynah` runs the bot."""

import gc
from typing import override

import click

from bot.cli.admin import forget_messages, import_files, print_stats
from bot.cli.console import EXIT_INTERRUPTED
from bot.cli.database import DATABASE_COMMANDS
from bot.cli.generation import print_sentences, print_transitions
from bot.cli.names import print_names
lazy from bot.cli.token_setup import set_up_token
lazy from bot.runtime.process import run_bot
lazy from bot.settings import Settings

# A command creates few reference cycles, and frequent collections slow down its imports.
_COMMAND_GC_THRESHOLD = 100_000


class CommandGroup(click.Group):
    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the commands in registration order, which lists the common ones first."""
        return list(self.commands)

    @override
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would exit with 1, which is EXIT_NO_RESULT.
            ctx.exit(EXIT_INTERRUPTED)


@click.group(
    cls=CommandGroup,
    commands=[
        print_sentences,
        print_names,
        print_transitions,
        import_files,
        print_stats,
        forget_messages,
        *DATABASE_COMMANDS,
    ],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="mynah-bot", message="%(prog)s %(version)s")
@click.pass_context
def mynah(context: click.Context) -> None:
    """A Discord bot that learns each channel's voice. With no command, runs the bot."""
    if context.invoked_subcommand is not None:
        gc.set_threshold(_COMMAND_GC_THRESHOLD)
        return
    if not Settings.load().token:
        set_up_token()
    run_bot(Settings.load())
