"""The steps that write: for destructive plans only."""

import psycopg

from example import synthetic
from example.classify import classify_signal
from example.reclassify import reclassify

MANUAL_EVERY = 40
_NEW_SIGNALS = 10


def reset_schema(db):
    db.restore("example/schema.sql")


def restore_corpus(db):
    """Load the synthetic corpus, and file it through both of the example's writers."""
    reset_schema(db)
    signals = synthetic.signals()
    db.execute(
        "insert into knowledge_domains select id, id, prompt from unnest(%s::text[], %s::text[]) as d(id, prompt)",
        [list(synthetic.PROMPTS), list(synthetic.PROMPTS.values())],
    )
    with psycopg.connect(db.url) as connection:
        _insert(connection, signals[:-_NEW_SIGNALS])
        reclassify(connection)
        _insert(connection, signals[-_NEW_SIGNALS:])
        for signal in signals[-_NEW_SIGNALS:]:
            classify_signal(connection, signal.key, signal.content)
        by_hand = [(signal.key, domain) for signal in signals[::MANUAL_EVERY] for domain in signal.a]
        connection.cursor().executemany("insert into domain_signals values (%s, %s, 'manual')", by_hand)
    db.execute("analyze signals, knowledge_domains, domain_signals")


def _insert(connection, signals):
    with connection.cursor().copy("copy signals (lookup_key, workspace_id, content) from stdin") as copy:
        for signal in signals:
            copy.write_row((signal.key, signal.workspace, signal.content))
