"""The system under test: a small classifier that files Signals under Domains, with a synthetic corpus."""
