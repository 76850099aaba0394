"""Lets a Python that a plan starts find Warden's `sitecustomize`, even if its command has replaced PYTHONPATH.

The wheel installs this beside `warden_plans.pth`, which imports it only in a plan.
"""

import os
import sys

_FOLDER = os.path.join("warden", "runner", "startup")

if not any(entry.endswith(_FOLDER) for entry in sys.path):
    _installed = [os.path.join(entry, _FOLDER) for entry in sys.path if os.path.isdir(os.path.join(entry, _FOLDER))]
    sys.path[:0] = _installed[-1:]  # the command's own folders come earlier
