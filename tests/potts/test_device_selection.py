"""What happens where a GPU is requested and cannot be used."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import slow_potts

from entropy_core import InputError, PottsModel
from entropy_core.potts.backends import selection
from entropy_core.potts.backends.cuda import runtime
from entropy_core.potts.backends.selection import create_backend


def raise_error(error):
    raise error


def mock_cuda(get_context):
    return {
        "find_missing_requirement": lambda: None,
        "import_cuda": lambda: SimpleNamespace(current_context=get_context),
    }


OLD_GPU = SimpleNamespace(device=SimpleNamespace(name="GTX 1080", compute_capability=(6, 1)))
CAUSES = {
    r"numba-cuda is not installed.*entropy-lab\[cuda\]": {"find_spec": lambda name: None},
    "no NVIDIA driver": {
        "find_spec": lambda name: True,
        "ctypes": SimpleNamespace(CDLL=lambda name: raise_error(OSError())),
    },
    r"opened \(Error: NO_DEVICE\)": mock_cuda(lambda: raise_error(RuntimeError("Error:\n NO_DEVICE"))),
    "GTX 1080 is below 7.5": mock_cuda(lambda: OLD_GPU),
}


@pytest.mark.parametrize("message", CAUSES)
def test_cuda_is_refused_with_the_cause_and_auto_takes_the_cpu(monkeypatch, message):
    for name, replacement in CAUSES[message].items():
        monkeypatch.setattr(runtime, name, replacement)
    arguments = slow_potts.draw_random_model(4, 3, 0), 1.0, np.zeros(4, np.uint8), "gibbs"
    with pytest.raises(InputError, match=f"^device='cuda' cannot be used, because .*{message}"):
        create_backend(*arguments, "cuda")
    assert create_backend(*arguments, "auto").device_name == "cpu"


def test_too_little_gpu_memory_is_refused_with_the_size(monkeypatch):
    monkeypatch.setattr(selection, "open_gpu", lambda: runtime.Gpu("T4", 40))
    error = RuntimeError("CUDA_ERROR_OUT_OF_MEMORY: the API call failed")
    monkeypatch.setattr(runtime.DeviceBuffer, "allocate", lambda *_: raise_error(error))
    with pytest.raises(InputError, match=r"the T4 has too little free memory .* 4 MiB"):
        create_backend(PottsModel.from_arrays(np.zeros((50, 21))), 1.0, np.zeros(50, np.uint8), "gibbs", "cuda")


def test_a_run_on_the_cpu_does_not_import_the_cuda_target():
    script = """
import sys
from entropy_core.potts.chains import PottsChains
from entropy_core.potts.examples import chain
PottsChains(chain(5, 3).model, device="auto")
sys.exit("numba.cuda" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
