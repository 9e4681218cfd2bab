"""The flows: their solver, their files in The Well's format, and the quantities in them."""
