"""Discord can process a request whose response never reaches the bot."""

from tests.process.helpers import get_history_route, make_numbered_texts

CALLBACK_ROUTE = "POST /interactions/*/*/callback"


async def test_dropped_callback_response_produces_one_message(server, guild, channel, launch_bot):
    server.seed_history(channel, make_numbered_texts(5))
    await launch_bot()

    fault = server.faults.drop_response(CALLBACK_ROUTE)
    server.faults.delay_request(get_history_route(channel), 0.5, max_hits=1)  # Forces a deferral.
    deferred = server.invoke_command(channel, "train")
    await deferred.wait_for_response(containing="5 new")
    assert fault.hit_count == 1
    assert len(deferred.messages) == 1

    fault = server.faults.drop_response(CALLBACK_ROUTE)
    direct = server.invoke_command(channel, "help")
    await direct.wait_for_response(containing="Mynah", stable_seconds=0.3)
    assert fault.hit_count == 1
    assert len(direct.messages) == 1
