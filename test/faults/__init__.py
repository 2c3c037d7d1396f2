"""Faults of every kind, dealt to a server under load. `make faults` runs them."""
