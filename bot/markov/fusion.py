"""Generates sentences that contain words of each of two members."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bot.errors import NoResultError
from bot.markov.chain import Chain
from bot.markov.corpus import Corpus
from bot.markov.generation import generate_sentences, get_author_chain
from bot.markov.overlap import Novelty, classify_novelty
from bot.markov.request import Mode, Sentence, SentenceRequest
from bot.markov.vocabulary import BOUNDARY_ID
from bot.text.tokens import NO_SPACE_MARKER, WORDS

# The same number for both members, so that the one with more messages does not dominate.
_MAX_MESSAGES_PER_MEMBER = 1000
_MAX_SEED_MESSAGES_PER_MEMBER = 200
# Joins within one member's messages often score best, and are discarded.
_BATCH_SIZES = (6, 12, 24, 48, 96)


def generate_fused_sentences(
    corpus: Corpus,
    request: SentenceRequest,
    second_user_id: int,
    is_blocked: Callable[[str], bool],
    max_length: int,
) -> list[Sentence]:
    """Return up to `request.count` sentences with sources by both members."""
    assert request.user_id is not None
    member_ids = {request.user_id, second_user_id}
    messages = {
        message_id: (text, member_id)
        for member_id in member_ids
        for message_id, text in _read_messages(get_author_chain(corpus, member_id), request.seed)
    }
    message_ids = sorted(messages)
    page = message_ids, [messages[i][0] for i in message_ids], [messages[i][1] for i in message_ids]
    fused_corpus = Corpus(lambda key: [page])

    def is_repeat(text: str) -> bool:
        if request.random_seed is None and corpus.output_history.contains_text(text):
            return True
        return classify_novelty(corpus.get_chain(), text) is not Novelty.NEW

    # A join takes at least two words from each of its two sources.
    mode = request.mode or (Mode.CLASSIC if request.order else Mode.COHERENT)
    sentences: dict[str, Sentence] = {}
    for batch_size in _BATCH_SIZES:
        batch = replace(request, mode=mode, count=batch_size, user_id=None)
        for sentence in generate_sentences(fused_corpus, batch, is_blocked, max_length, is_repeat):
            if sentence.supplied_length:
                raise NoResultError(
                    "An imitation can only use a seed that one of them has written."
                )
            if {messages[source_id][1] for source_id in sentence.source_ids} == member_ids:
                sentences[sentence.text] = sentence
        if len(sentences) >= request.count:
            break
    if not sentences:
        raise NoResultError(
            "Those two members' messages do not fit together here. Try another member or seed."
        )
    selected = list(sentences.values())[: request.count]
    for sentence in selected:
        corpus.output_history.add_sentence(sentence)
    return selected


def _read_messages(chain: Chain, seed: str) -> list[tuple[int, str]]:
    """Return (id, text) for the newest messages of `chain`, and some with the end of `seed`."""
    positions = chain.find_positions((BOUNDARY_ID,))[-_MAX_MESSAGES_PER_MEMBER:]
    for token in WORDS.split(seed)[-1:]:
        if key := chain.find_key(token):
            seed_positions = chain.find_positions((key,))[-_MAX_SEED_MESSAGES_PER_MEMBER:]
            positions = np.concatenate([positions, seed_positions])
    spellings, (starts, ends) = chain.vocabulary.spellings, chain.get_message_spans(positions)
    texts = (
        " ".join(map(spellings.__getitem__, chain.tokens[start:end].tolist()))
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
    )
    return [
        (message_id, text.replace(f" {NO_SPACE_MARKER}", ""))
        for message_id, text in zip(chain.get_message_ids(positions).tolist(), texts, strict=True)
    ]
