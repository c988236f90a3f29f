"""The sweep looks for cliffs: it runs every op and gradient on the layouts that real models have."""
