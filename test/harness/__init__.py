"""Private PostgreSQL clusters with pg_weir in them, and the tools that the Makefile runs on top."""
