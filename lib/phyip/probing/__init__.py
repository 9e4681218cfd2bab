"""Reading quantities out of a frozen model: capture, ridge, scores, controls and the audit. It knows no physics."""
