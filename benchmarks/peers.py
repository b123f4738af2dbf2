"""The peers: how each is installed, configured and run."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import show

# The driver of each library, and the packages that it needs beside PyTorch.
_LIBRARIES = {
    "rectools": ("rectools_sasrec.py", ["rectools[torch]==0.19.0"]),
    "recbole": ("recbole_models.py", ["recbole==1.2.1", "numpy<2", "pandas<3"]),
}
# Without these, page faults take half of RecTools' time.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}


@dataclasses.dataclass(frozen=True)
class Peer:
    library: str
    model: str
    max_seconds: float
    settings: dict

    def but(self, **settings):
        return dataclasses.replace(self, settings=self.settings | settings)

    def checkpoints(self, environments, job):
        """Trains on `job` (see `PeerRun`). Gives each checkpoint's seconds and hit rate."""
        driver = Path(__file__).with_name(_LIBRARIES[self.library][0])
        checkpoints, variables = [], os.environ | _KEEP_FREED_MEMORY
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "job.json"
            file.write_text(json.dumps(vars(self) | job))
            command = [self._installed_python(environments), driver, file]
            with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as process:
                for line in process.stdout:
                    checkpoints.append({"model": self.model} | json.loads(line))
                    show(self.library, checkpoints[-1])
        if process.returncode:
            sys.exit(f"{self.model} of {self.library} failed.")
        return checkpoints

    def _installed_python(self, environments):
        environment = environments / f".venv-{self.library}"
        python, finished = environment / "bin" / "python", environment / "installed"
        if not finished.exists():
            subprocess.run([sys.executable, "-m", "venv", environment], check=True)
            packages = ["torch==2.13.0", *_LIBRARIES[self.library][1]]
            install = [python, "-m", "pip", "install", "--quiet", *packages]
            subprocess.run(install, stdout=sys.stderr, check=True)
            finished.touch()
        return python


_SASREC = Peer("rectools", "SASRec", 600, {"n_factors": 64, "n_heads": 2, "lr": 0.003})
_SAMPLED = {"loss": "sampled_softmax", "n_negatives": 128}
_COSINE = {
    "similarity_module_kwargs": {"distance": "cosine"},
    "lightning_module_kwargs": {"logits_t": 0.09},
}
SASREC_FOR_CLICKS = _SASREC.but(n_blocks=1, session_max_len=8, **_SAMPLED, **_COSINE)
# The first is the best on Yoochoose's validation sessions, and the quickest.
SASREC_CANDIDATES = (
    SASREC_FOR_CLICKS,
    _SASREC.but(n_blocks=2, session_max_len=10, **_SAMPLED),
    _SASREC.but(n_blocks=1, session_max_len=8, loss="softmax"),
)
SASREC_FOR_LONG_HISTORIES = _SASREC.but(
    n_blocks=2, session_max_len=50, batch_size=32, dropout_rate=0.1, loss="softmax"
)

_RECBOLE = {
    "MAX_ITEM_LIST_LENGTH": 8,
    "embedding_size": 64,
    "loss_type": "CE",
    "learning_rate": 0.003,
    "train_batch_size": 256,
}
GRU4REC = Peer("recbole", "GRU4Rec", 300, _RECBOLE).but(
    hidden_size=64, num_layers=1, dropout_prob=0.3
)
NEXTITNET = Peer("recbole", "NextItNet", 300, _RECBOLE).but(
    kernel_size=3, block_num=1, dilations=[1], reg_weight=1e-5
)
