"""What every study needs to run: the training loop, the result store, profiles and the claims ledger."""
