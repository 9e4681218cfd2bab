"""The rules that have yet to move to their studies."""
