from io import BytesIO

import pytest
from PIL import Image

from bot.markov.corpus import Corpus
from bot.markov.request import Mode
from bot.markov.visualization import StateNode, build_state_tree, format_dot
from tests.discord.helpers import run_command, store_messages


def test_tree_has_the_conditional_probabilities_of_two_steps():
    texts = ["go left now", "go left now", "go left", 'go "right', "go grob", "turn left later"]
    corpus = Corpus.from_messages([(None, text) for text in texts])
    tree = build_state_tree(corpus, "go", Mode.CLASSIC, lambda text: "grob" in text)
    assert tree.children == [
        StateNode("left", 0.6, [StateNode("now", 2 / 3, []), StateNode("(end)", 1 / 3, [])]),
        StateNode("right", 0.2, [StateNode("(end)", 1, [])]),
    ]
    assert '0 -> 1 [label="60%", penwidth=4.00];' in format_dot(tree)


@pytest.mark.parametrize("word", ["left", "налево", "🥨", "$x^$"])
async def test_graph_is_a_png(env, channel, member, word):
    await store_messages(env, channel, member, [f"go {word} now"])
    response = await run_command(member, channel, "chain", seed="go", view="graph")
    [attachment] = response.attachments
    assert Image.open(BytesIO(await attachment.read())).format == "PNG"


async def test_text_that_the_font_lacks_gets_the_text_chart(env, channel, member):
    await store_messages(env, channel, member, ["猫が好き"])
    response = await run_command(member, channel, "chain", seed="猫", view="graph")
    assert not response.attachments
    assert "100.0%` が" in response.content
