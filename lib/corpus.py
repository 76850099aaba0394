"""This project's queries, and what its plans say when the corpus is not there."""

import warden
from example import synthetic

RESTORE = "warden run 16 --destructive"

# One row for each Signal. The left join keeps those filed under no Domain: that is a prediction too.
PREDICTIONS = """
    select s.lookup_key as signal_id, s.workspace_id as workspace, filed.labels
    from signals s
    left join (
        select ds.signal_id, array_agg(d.slug) as labels
        from domain_signals ds
        join knowledge_domains d on d.id = ds.domain_id
        where ds.source = 'classifier'
        group by ds.signal_id
    ) filed on filed.signal_id = s.lookup_key
"""


def require_schema(db):
    if missing := db.missing_tables("signals", "knowledge_domains", "domain_signals"):
        warden.unavailable(f"The database has no table {', '.join(missing)}. To mend it: {RESTORE}")


def require_assignments(db):
    require_schema(db)
    if not db.value("select exists (select from domain_signals where source = 'classifier')"):
        warden.unavailable(
            f"The classifier has filed no Signal. To mend it: python -m example.reclassify, or {RESTORE}"
        )


def assignments(db, source):
    require_schema(db)
    return db.value("select count(*) from domain_signals where source = %s", [source])


def gold_source(db, env):
    """The file at $WARDEN_CR18_LABELS, unless nobody set that and the database holds only the synthetic corpus."""
    if env.source("WARDEN_CR18_LABELS") == "template" and _is_synthetic(db):
        return synthetic.gold_rows()
    return env["WARDEN_CR18_LABELS"]


def _is_synthetic(db):
    try:
        require_schema(db)
    except warden.Undecided:
        return False
    return db.value(
        "select exists (select from signals) and not exists (select from signals where not starts_with(lookup_key, %s))",
        [synthetic.KEY_PREFIX],
    )
