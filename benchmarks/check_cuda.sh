#!/usr/bin/env bash
# On a machine with a GPU: the conformance suite, and then the sweep rates and the times to ±0.1 nats.
# Usage: benchmarks/check_cuda.sh DIRECTORY [PYTHON_OF_ADABMDCA]
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}"

python3 -c "from entropy_core.potts.backends.cuda.runtime import open_gpu; print(open_gpu())"  # or all tests would skip
python3 -m pytest tests/potts/test_backends.py -k cuda -n 8 -q --tb=short
python3 benchmarks/devices.py rates --shared "$1" --device cuda --models RF00379 PF00014 CM PF13354 ${2:+--peer "$2"}
python3 benchmarks/devices.py accuracy --shared "$1" --device cuda --models RF00379 PF00014 CM --seeds 1 --time_limit 60
