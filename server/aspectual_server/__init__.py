"""The aspectual server: it splits passages, parses sentences and finds constructions."""

import os

# Importing onnxruntime starts its usage reports to Microsoft. Workers inherit the variable.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
