import json
import os
import subprocess
import sys
from pathlib import Path

from retrail.bench.link_network import free_port


def test_two_processes_share_a_sweep_and_train_one_model(tmp_path):
    (tmp_path / "journal").write_text('{"seed": 0, "square": "kept", "by": 0}\n')
    loopback = ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    job = [Path(__file__).with_name("torchrun_job.py"), tmp_path]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *loopback, *job]
    subprocess.run(command, check=True, timeout=200, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"})

    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert [record["square"] for record in first["records"]] == ["kept", 1, 4, 9, 16, 25, 36]
    assert [record["by"] for record in first["records"][1:]] == [0, 1] * 3
    assert first["records"] == second["records"] == [json.loads(line) for line in (tmp_path / "journal").open()]
    assert first["drew"] != second["drew"]
    assert first["error"] == second["error"] < 0.2  # a constant guess has 4
