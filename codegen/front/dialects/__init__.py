"""Rewrites entries in the notation of another library, language or keyboard into our own.

This runs on a user's file before its entries are read, so no later stage knows these notations.
Each rewrite is an edit of text that remembers its positions. What could mean two things is refused.
"""
