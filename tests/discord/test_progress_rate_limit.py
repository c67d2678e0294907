from types import SimpleNamespace

import discord

from cogs.history.progress import ProgressMessage


async def test_progress_is_not_sent_until_retry_after_has_passed(env, channel, monkeypatch):
    attempted_contents = []

    async def reject_message(channel, content, **options):
        attempted_contents.append(content)
        response = SimpleNamespace(status=429, reason="", headers={"Retry-After": "30"})
        raise discord.HTTPException(response, "error code: 1015")

    monkeypatch.setattr(discord.PartialMessageable, "send", reject_message)
    monkeypatch.setattr("cogs.history.progress.time", clock := SimpleNamespace())
    message = ProgressMessage(env.bot.get_partial_messageable(channel.id))
    for seconds in (0, 10, 29, 30):
        clock.monotonic = lambda seconds=seconds: seconds
        await message.show_progress(f"after {seconds} s", discord.ui.View())
    assert attempted_contents == ["after 0 s", "after 30 s"]
