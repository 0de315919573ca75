import subprocess
import sys

import pytest

from aspectual_server.parsing import gpu_check

WITHOUT_SPACY_OR_THE_HUB = """
import runpy, sys
sys.modules.update(spacy=None, thinc=None, onnxruntime=None, huggingface_hub=None)
runpy.run_module("aspectual_server.card_check", run_name="__main__")
"""


def test_command_passes_on_the_cpu_with_no_model():
    command = [sys.executable, "-c", WITHOUT_SPACY_OR_THE_HUB, "--device=cpu"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count(" ok ") == len(gpu_check.CHECKS)


@pytest.mark.parametrize("check", [gpu_check.check_parity, gpu_check.check_trees])
def test_check_detects_a_wrong_network(check):
    parser = gpu_check.SeededParser("cpu")
    parser.features.network.encoder.layers[0].contract.weight.mul_(100)
    with pytest.raises(gpu_check.CheckError, match="fp32"):
        check(parser)
