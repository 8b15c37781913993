"""Checks of an op that need no test from its author: for `gradsmith test`, and for our own ops."""
