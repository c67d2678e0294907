"""A naive reference implementation of transition counting, to compare the chain against."""

from collections import Counter

from bot.markov.vocabulary import BOUNDARY_ID


def count_transitions_naively(tokenizer, texts, order=2):
    """Return count(history, next) for each history of up to `order` tokens in `texts`.

    None represents the start or the end of a text.
    """
    counts = Counter()
    for text in texts:
        tokens = [None, *map(tokenizer.fold, tokenizer.split(text)), None]
        for end in range(1, len(tokens)):
            for start in range(max(0, end - order), end):
                counts[tuple(tokens[start:end]), tokens[end]] += 1
    return counts


def read_transition_counts(chain, order=2):
    """Return the counts of `chain` in the format of `count_transitions_naively`."""
    counts = Counter()
    keys = [key for key, count in enumerate(chain.counts) if count or key == BOUNDARY_ID]
    states = [(key,) for key in keys]
    while states:
        state = states.pop()
        history = tuple(chain.vocabulary.spellings[key] or None for key in state)
        for token, count in chain.count_transitions(state).items():
            counts[history, token] = count
            if token is not None and len(state) < order:
                states.append((*state, chain.find_key(token)))
    return counts
