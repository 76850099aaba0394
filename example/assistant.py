"""An assistant that answers a Signal itself, or holds it for a person."""

from example import synthetic
from example.classify import Classifier

NEEDS_A_PERSON = {"legal", "security"}


def action(domains: list[str]) -> str:
    return "send" if domains and NEEDS_A_PERSON.isdisjoint(domains) else "hold"


def decisions() -> dict[str, str]:
    """What it does with each synthetic Signal, going by the classifier's Domains."""
    classifier = Classifier(synthetic.PROMPTS.items())
    return {signal.key: action(classifier.domains(signal.content)) for signal in synthetic.signals()}


def gold_rows() -> list[dict[str, str]]:
    """What it should do, going by the Domains that each text was generated from."""
    return [{"id": s.key, "workspace": s.workspace, "gold": action(s.gold)} for s in synthetic.signals()]
