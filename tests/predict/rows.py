"""Small gold for live runs: the text of each row starts with its label."""


def gold(count=6):
    return [{"id": f"r{n}", "gold": "xy"[n % 2], "text": f"{'xy'[n % 2]} {n}"} for n in range(count)]


def right(text):
    return text[0]


def column(predictions, name):
    return [row[name] for row in predictions]


def failures(predictions):
    return column(predictions, "warden_failure")
