"""The protocol that scores a model, and intervals over seeds."""
