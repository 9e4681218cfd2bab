"""An experiment over a grid of settings, and the table that it gives."""
