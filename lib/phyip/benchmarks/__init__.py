"""Measurements of speed, memory and accuracy. `phyip benchmark NAME` calls the `main` of the module NAME."""
