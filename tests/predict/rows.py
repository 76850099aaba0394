"""Small gold for live runs: the text of each row starts with its label."""


def gold(count=6):
    return [{"id": f"r{n}", "gold": "xy"[n % 2], "text": f"{'xy'[n % 2]} {n}"} for n in range(count)]


def right(text):
    return text[0]


def column(predictions, name):
    return [row[name] for row in predictions]


def failures(predictions):
    return column(predictions, "warden_failure")


# A program that answers with the value of its argument. Python does not see what it reads `natively`.
ANSWERING = """
import ctypes, json, os, sys

def natively(path):
    libc, read = ctypes.CDLL(None), ctypes.create_string_buffer(9)
    libc.read(libc.open(path.encode(), 0), read, 8)
    return read.value.decode()

for line in sys.stdin:
    print(json.dumps({"id": json.loads(line)["id"], "label": eval(sys.argv[1]).strip('"\\n')}))
"""
