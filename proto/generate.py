"""Write the Python stubs: `make stubs`, or `python proto/generate.py OUTPUT_DIRECTORY`."""

import sys
from pathlib import Path

from grpc_tools import protoc

root = Path(__file__).parent
outputs = [f"--{output_type}_out={sys.argv[1]}" for output_type in ("python", "pyi", "grpc_python")]
sys.exit(protoc.main(["protoc", f"-I{root}", *outputs, *map(str, root.rglob("*.proto"))]))
