"""The fluid study: three flows, The Well's models, and probes for energy."""
