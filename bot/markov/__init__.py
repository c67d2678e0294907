"""The Markov chain and the sentence generators. Independent of storage and Discord."""
