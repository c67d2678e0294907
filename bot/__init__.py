"""Mynah: a Discord bot that generates text from a Markov chain of each channel's messages."""
