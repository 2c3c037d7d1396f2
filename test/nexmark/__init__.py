"""Nexmark, the auction benchmark: its events, and its queries beside their plain SQL."""
