"""Finds and scores every frame, filler, verb and lead-in of a sample."""

from collections.abc import Iterable

import numpy as np

from bot.markov.playful.fillers import compute_filler_features, find_fillers, find_noun_phrases
from bot.markov.playful.frame_features import iter_frame_features
from bot.markov.playful.frames import Kind, find_frames, find_inserted_words
from bot.markov.playful.lead_ins import LeadIns
from bot.markov.playful.lexicon import Lexicon
from bot.markov.playful.persons import Persons
from bot.markov.playful.scoring import Estimates, Features, compute_estimates
from bot.markov.playful.verbs import Verbs


class Analysis:
    """It is large, so only the tables that `SwapModel` selects from it are kept."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon, self.sample = lexicon, lexicon.sample
        self.persons = Persons(lexicon)
        phrases = find_noun_phrases(lexicon)
        self.fillers = find_fillers(lexicon, phrases)
        self.verbs = Verbs(lexicon)
        self.lead_ins = LeadIns(lexicon, self.persons)
        self.frames = find_frames(lexicon, self.persons, phrases)
        [self.filler_estimates] = self._estimate_stage("filler")
        [self.verb_estimates] = self._estimate_stage("verb")
        [self.lead_in_estimates] = self._estimate_stage("lead_in")
        # By word: its probability of being a noun, a transitive verb, and a funny such verb.
        self._nouns, self._verbs = (
            np.zeros(len(self.sample.keys)),
            np.zeros((2, len(self.sample.keys))),
        )
        heads = self.sample.words[self.fillers.heads]
        np.maximum.at(self._nouns, heads, np.exp(self.filler_estimates.coherence, dtype=float))
        self._verbs[:, self.verbs.words] = np.exp(np.cumsum(self.verb_estimates, axis=0))
        self.frame_estimates = dict(zip(Kind, self._estimate_stage("frame"), strict=True))
        self.inserted_words = find_inserted_words(
            lexicon, self.persons, self.frames, self._verbs[0]
        )

    def compute_feature_groups(self, stage: str) -> Iterable[Features]:
        """The estimates of a stage are features of later ones."""
        match stage:
            case "filler":
                return [compute_filler_features(self.lexicon, self.fillers)]
            case "verb":
                return [self.verbs.compute_features()]
            case "lead_in":
                return [self.lead_ins.compute_features()]
            case _:
                return iter_frame_features(
                    self.lexicon, self.persons, self.frames, self._nouns, self._verbs
                )

    def _estimate_stage(self, stage: str) -> list[Estimates]:
        return compute_estimates(stage, self.compute_feature_groups(stage))
