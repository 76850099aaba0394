"""The evaluation corpus is restored and classified."""

import pytest

import warden
from example import synthetic
from lib import restore

plan = warden.Plan(tier="needs-postgres", destructive=True)


@pytest.fixture(scope="module", autouse=True)
def corpus(db):
    restore.restore_corpus(db)


def test_signals(db):
    """Each workspace has all of its Signals"""
    db.query("select workspace_id, count(*) from signals group by 1").equals(synthetic.WORKSPACES.items())


def test_prompts(db):
    """Every Domain has a prompt"""
    db.table("knowledge_domains").rows.every_row("classifier_prompt <> ''")


def test_every_domain_is_used(db):
    """The classifier files Signals under every Domain"""
    used = db.query("select distinct domain_id from domain_signals where source = %s", ["classifier"])
    used.same_rows_as(db.query("select id from knowledge_domains"))
