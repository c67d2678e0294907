"""Noun phrases that can be inserted into a frame, and their features."""

from typing import NamedTuple

import numpy as np

from bot.markov.arrays import IntArray
from bot.markov.playful.lexicon import Lexicon
from bot.markov.playful.sample import SpellingFlag
from bot.markov.playful.scoring import Features

_MAX_PHRASE_WORDS = 2
_MIN_INTERJECTION_RATE = 0.4


class Phrases(NamedTuple):
    """Sample indexes of each phrase's first token (a determiner or pronoun) and its last."""

    starts: IntArray
    heads: IntArray

    def select_rows(self, rows: IntArray) -> Phrases:
        return Phrases(self.starts[rows], self.heads[rows])


def find_noun_phrases(lexicon: Lexicon) -> Phrases:
    """Every determiner with the content words after it, up to a phrase boundary."""
    sample = lexicon.sample
    is_plain = sample.has_flag(SpellingFlag.PLAIN)
    is_content = is_plain & ~lexicon.is_function_word[sample.words]
    pending = np.flatnonzero(lexicon.is_determiner[sample.words] & is_plain & ~sample.ends_clause)
    starts, heads = [], []
    for length in range(1, _MAX_PHRASE_WORDS + 1):
        pending = pending[is_content[pending + length]]
        is_complete = lexicon.ends_phrase[pending + length]
        starts.append(pending[is_complete])
        heads.append(pending[is_complete] + length)
        pending = pending[~is_complete]
    return Phrases(np.concatenate(starts), np.concatenate(heads))


def find_fillers(lexicon: Lexicon, phrases: Phrases) -> Phrases:
    """One occurrence of each distinct phrase that has no capitals or apostrophes."""
    sample = lexicon.sample
    unusable = SpellingFlag.CAPITALIZED | SpellingFlag.INNER_CAPITAL | SpellingFlag.APOSTROPHE
    is_usable = ~sample.has_flag(unusable, phrases.heads)
    is_usable &= ~sample.has_flag(unusable, phrases.starts + 1)
    # An exclamation ("oh my gosh") is an interjection, then a phrase that ends the clause.
    is_usable &= ~(
        (lexicon.statement_rate[sample.left[phrases.starts]] > _MIN_INTERJECTION_RATE)
        & (sample.left[phrases.starts] > 0)
        & (sample.words[phrases.starts] == lexicon.possessive)
        & (sample.ends_clause | (lexicon.opening_rate[sample.right] > 0.25))[phrases.heads]
    )
    phrases = phrases.select_rows(
        np.flatnonzero(is_usable & (lexicon.morphology.length[sample.words[phrases.heads]] > 2))
    )
    hashes = sample.hash_sums[phrases.heads + 1] - sample.hash_sums[phrases.starts]
    return phrases.select_rows(np.sort(np.unique(hashes, return_index=True)[1]))


def compute_word_features(lexicon: Lexicon, words: IntArray) -> Features:
    counts = lexicon.sample.counts[words]
    return {
        "log_frequency": lexicon.log_frequency[words],
        "log_count": lexicon.log_count[words],
        "seen_once": counts == 1,
        "head_rate": lexicon.head_rate[words],
        "after_determiner_rate": lexicon.after_determiner_rate[words],
        "before_determiner_rate": lexicon.before_determiner_rate[words],
        "closing_rate": lexicon.closing_rate[words],
        "phrase_end_rate": lexicon.phrase_end_rate[words],
        "right_noun_score": lexicon.right_noun_score[words],
        "suffix_noun_score": lexicon.suffix_noun_score[words],
        "suffix_frequency": lexicon.morphology.suffix_frequency[words],
        "length": lexicon.morphology.length[words],
        "is_short": lexicon.morphology.length[words] <= 3,
        "letter_typicality": lexicon.morphology.letter_typicality[words],
        "has_double_letter": lexicon.morphology.has_double_letter[words],
        "is_inflected": lexicon.morphology.is_inflected[words],
        "has_inflection": lexicon.morphology.has_inflection[words],
        "capital_rate": lexicon.capital_rate[words],
        "possessive_share": lexicon.possessive_share[words],
        "recurrence_rate": lexicon.recurrence_rate[words],
        "jargon": lexicon.jargon[words],
        "left_verb_score": lexicon.left_verb_score[words],
        "left_content_rate": lexicon.left_content_rate[words],
        "governor_rarity": lexicon.governor_rarity[words],
        "conversation_rarity": lexicon.conversation_rarity[words],
        "conversation_word_length": lexicon.conversation_word_length[words],
        "determiner_variety": lexicon.determiner_variety[words],
        "log_possessive_count": np.log1p(lexicon.possessive_count[words]),
        "log_family_size": lexicon.morphology.log_family_size[words],
        "before_complement_rate": lexicon.before_complement_rate[words],
        "lacks_vowels": lexicon.morphology.vowel_share[words] < 0.18,
        "message_symbols": lexicon.message_symbols[words],
        "log_message_length": lexicon.log_message_length[words],
        "family_jargon": lexicon.morphology.average_by_family(lexicon.message_jargon)[words],
        "has_hyphen": lexicon.morphology.has_hyphen[words],
        "vowel_share": lexicon.morphology.vowel_share[words],
        "prefix_productivity": lexicon.morphology.prefix_productivity[words],
        "message_possessives": lexicon.message_possessives[words],
    }


def compute_binding_features(lexicon: Lexicon, phrases: Phrases) -> Features:
    """How strongly each phrase is bound to its context, as idioms such as "a lot of" are."""
    sample = lexicon.sample
    heads, right = sample.words[phrases.heads], sample.right[phrases.heads]
    counts = sample.counts[heads]
    is_before_word = right > 0
    return {
        "right_binding": is_before_word * (sample.count_bigrams(heads, right) - 1) / counts,
        "left_binding": (sample.count_bigrams(sample.left[phrases.heads], heads) - 1) / counts,
        "closes_clause": ~is_before_word,
        "has_modifier": phrases.heads - phrases.starts > 1,
        "is_possessive": sample.words[phrases.starts] == lexicon.possessive,
        "is_article": sample.words[phrases.starts] == lexicon.article,
    }


def compute_filler_features(lexicon: Lexicon, fillers: Phrases) -> Features:
    sample = lexicon.sample
    has_modifier = fillers.heads - fillers.starts > 1
    modifiers = sample.words[fillers.starts + 1]
    return {
        **compute_word_features(lexicon, sample.words[fillers.heads]),
        **compute_binding_features(lexicon, fillers),
        "modifier_log_count": has_modifier * lexicon.log_count[modifiers],
        "modifier_head_rate": has_modifier * lexicon.head_rate[modifiers],
        "modifier_end_rate": has_modifier * lexicon.phrase_end_rate[modifiers],
        "modifier_is_inflected": has_modifier & lexicon.morphology.is_inflected[modifiers],
        "modifier_length": has_modifier * lexicon.morphology.length[modifiers],
    }
