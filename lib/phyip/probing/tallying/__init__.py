"""The running sums behind the scores."""
