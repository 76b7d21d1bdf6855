"""Basis pursuit and its dictionary learning beside SPORCO and alphacsc."""
