"""The embedding model: where it is, how it is fetched, and running it."""

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from sidecar import files
from sidecar.config.settings import Semantic
from sidecar.errors import Refusal

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
"""The gate was fitted on this revision's cosines."""
_TOKENIZER = "tokenizer.json"
_GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_MAX_TOKENS = 256


def locate(semantic: Semantic, environ: Mapping[str, str]) -> Path | None:
    """Return the model's folder, if the model is there. This never touches the network."""
    folder = Path(semantic.model) if semantic.model else _downloaded(environ)
    return folder if folder and _graph(folder) and os.path.isfile(folder / _TOKENIZER) else None


def arrival(semantic: Semantic, environ: Mapping[str, str]) -> list[Path]:
    """Return the folders that change as the model's files are put in place. The first holds them all."""
    if not semantic.enabled:
        return []
    if semantic.model:
        return [Path(semantic.model), Path(semantic.model, "onnx")]
    repository = _repository(environ)
    return [repository, repository / "blobs"]


def stamp(folder: Path) -> object:
    """Return a value that changes when the model in a folder is replaced."""
    return files.stamp_at(os.path.realpath(_graph(folder) or folder))


def pull() -> Path:
    """Download the model, and return its folder."""
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(REPOSITORY, _GRAPHS[0], revision=REVISION)
        return Path(hf_hub_download(REPOSITORY, _TOKENIZER, revision=REVISION)).parent
    except Exception as error:  # the kinds depend on the hub library's HTTP client
        cause = str(error).partition("\n")[0]
        raise Refusal(
            "refused",
            f"The model {REPOSITORY} could not be fetched: {cause}",
            "Search works by words without it. Run `sidecar model pull` again, or set semantic.model to a folder.",
        ) from None


class Model:
    """The ONNX model and its tokenizer. Only `Embeddings` makes one."""

    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import, before the call below can be made
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        graph = _graph(folder) or folder
        options = onnxruntime.SessionOptions()
        # A second thread nearly halves a prompt's wait. More would take an editor's cores for background work.
        options.intra_op_num_threads = min(2, os.cpu_count() or 1)
        options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(str(graph), options, ["CPUExecutionProvider"])
        self._inputs = [graph_input.name for graph_input in self._session.get_inputs()]
        tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self.embed = lru_cache(maxsize=64)(self._embed)
        """Returns a text's vector. It is cached, since a back-test asks twice for each text."""
        self.dimensions = len(self.embed(""))
        with open(graph, "rb") as stream:
            stream.seek(graph.stat().st_size // 2)
            self.name = files.digest(stream.read(1 << 20))[:16]
            """A digest that identifies the model's weights, wherever they lie."""

    def _embed(self, text: str) -> Vectors:
        """Return the unit vector of a text.

        Texts go one at a time: in a quantized model, the rest of a batch would shift the result.
        """
        import numpy as np

        ids = np.array([self._tokenizer.encode(text[: _MAX_TOKENS * 16]).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, {name: given[name] for name in self._inputs})[0][0].mean(axis=0)
        return np.asarray(mean / (np.linalg.norm(mean) or 1), np.float32)


def _graph(folder: Path) -> Path | None:
    """Return the ONNX file in a model's folder, if there is one."""
    return next((folder / name for name in _GRAPHS if os.path.isfile(folder / name)), None)


def _downloaded(environ: Mapping[str, str]) -> Path | None:
    """Return the folder of the pinned revision, or else of the one that an older release fetched from `main`."""
    repository = _repository(environ)
    pinned = repository / "snapshots" / REVISION
    if _graph(pinned):
        return pinned
    try:
        return repository / "snapshots" / (repository / "refs/main").read_text().strip()
    except (OSError, ValueError):
        return None


def _repository(environ: Mapping[str, str]) -> Path:
    """Return the model's folder in the hub's cache.

    It follows the hub's documented layout, since importing its library would cost every command 0.2 s.
    """
    cache = environ.get("XDG_CACHE_HOME") or "~/.cache"
    home = environ.get("HF_HOME") or f"{cache}/huggingface"
    hub = environ.get("HF_HUB_CACHE") or environ.get("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
    return Path(os.path.expandvars(os.path.expanduser(hub)), "models--" + REPOSITORY.replace("/", "--"))
