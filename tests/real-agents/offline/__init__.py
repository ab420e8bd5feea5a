"""Runs a real coding agent with no network and no account. Only its model is scripted."""
