"""The schema builds from nothing, with its keys in place."""

import pytest

import warden
from lib import restore

plan = warden.Plan(tier="needs-postgres", destructive=True)


@pytest.fixture(scope="module", autouse=True)
def schema(db):
    restore.reset_schema(db)


@pytest.mark.parametrize("table", ["signals", "knowledge_domains", "domain_signals"])
def test_empty(db, table):
    """A reset leaves the table empty"""
    db.table(table).rows.is_empty()


def test_keys(db):
    """Signals and Domains have unique names"""
    db.table("signals").has_primary_key("lookup_key")
    db.table("knowledge_domains").has_index("slug", unique=True)


def test_no_orphans(db):
    """A filing goes when its Signal or its Domain does"""
    filings = db.table("domain_signals")
    filings.has_foreign_key("signal_id", "signals", "lookup_key", on_delete="cascade")
    filings.has_foreign_key("domain_id", "knowledge_domains", "id", on_delete="cascade")
