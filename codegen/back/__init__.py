"""Turns checked ops into the pieces of text that the templates lay out."""
