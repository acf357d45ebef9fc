"""Checks and times Muster on a machine with a card, in one run that writes one report."""
