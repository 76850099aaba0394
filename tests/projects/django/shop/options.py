import os

VALUES = dict(os.environ)
