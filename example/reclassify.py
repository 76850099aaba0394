"""Files every Signal again, as after a prompt is revised: `python -m example.reclassify`. Manual filings stay."""

import os

import psycopg

from example.classify import Classifier


def reclassify(connection: psycopg.Connection) -> None:
    classifier = Classifier.load(connection)
    signals = connection.execute("select lookup_key, content from signals").fetchall()
    filings = [(key, domain) for key, content in signals for domain in classifier.domains(content)]
    connection.execute("delete from domain_signals where source = 'classifier'")
    connection.execute(
        "insert into domain_signals (signal_id, domain_id, source) "
        "select *, 'classifier' from unnest(%s::text[], %s::text[])",
        [[key for key, _ in filings], [domain for _, domain in filings]],
    )


if __name__ == "__main__":
    with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
        reclassify(connection)
