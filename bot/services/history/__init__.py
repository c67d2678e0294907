"""Reads channel history into the database, for /train (backfill) and after lost events (sync).

This package does not import discord.py. It reaches Discord through `source.HistorySource`.
"""
