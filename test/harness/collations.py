"""Collations that take ICU. Some servers, such as conda-forge's 16, are built without it."""

from harness.database import Database


def has_icu(db: Database) -> bool:
    return bool(db.rows("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'"))


def create_collations(db: Database) -> None:
    """Makes `linguistic` and `caseless`. Without ICU, both go by code point."""
    options = {"linguistic": "provider = icu, locale = 'und'",
               "caseless": "provider = icu, locale = 'und-u-ks-level2', deterministic = false"}
    for name, of_icu in options.items():
        chosen = of_icu if has_icu(db) else "locale = 'C.UTF-8'"
        db.execute(f"CREATE COLLATION {name} ({chosen})")
