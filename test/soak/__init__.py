"""A long, light load under which memory, disk and delay must level off. `make soak` runs it."""
