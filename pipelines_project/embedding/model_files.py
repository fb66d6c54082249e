"""Where a local model's files are: in a folder, in the hub's cache, or still on the hub."""

import mmap
import re
from contextlib import suppress
from pathlib import Path

from pipelines_project.model.errors import ConfigError, UnavailableError, describe

MODEL_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER_FILE = "tokenizer.json"
# How a graph names a file of weights beside it: the protobuf of the key `location`, and a short value.
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")
_LARGEST_BARE_GRAPH = 16 << 20  # a larger one holds its weights, and searching it would slow every start


class ModelFiles:
    """Only a first use touches the network, and a folder never does."""

    def __init__(self, name: str, folder: Path | None = None) -> None:
        # The cache's layout is documented; importing the hub's client to read it would slow every search.
        from huggingface_hub.constants import HF_HUB_CACHE

        self.name, self.folder = name, folder
        self._repository = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}")

    @property
    def is_at_hand(self) -> bool:
        return bool(self._present(TOKENIZER_FILE)) and any(map(self._present, MODEL_FILES))

    def graph_and_tokenizer(self) -> tuple[Path, Path]:
        """The ONNX file, int8 if there is one, with any weights that it keeps beside it."""
        tokenizer = self.find(TOKENIZER_FILE)
        chosen = tokenizer and (
            next(filter(self._present, MODEL_FILES), None) or next(filter(self.find, MODEL_FILES), None)
        )
        if not (tokenizer and chosen and (graph := self._present(chosen))):
            raise ConfigError(
                f"embedding.model: `{self.name}` needs {TOKENIZER_FILE} and one of {', '.join(MODEL_FILES)}"
            )
        if not self.folder and 0 < graph.stat().st_size < _LARGEST_BARE_GRAPH:
            for weights in _files_beside(graph):
                self.find(Path(chosen).with_name(weights).as_posix())
        return graph, tokenizer

    def find(self, file: str) -> Path | None:
        """`None` if the model has no such file."""
        if (found := self._present(file)) or self.folder:
            return found
        commit = self._commit()
        absent = self._repository / ".no_exist" / (commit or "none") / file
        if not absent.exists() and not (found := self._download(file, commit)) and commit:
            with suppress(OSError):  # the hub's client notes an absence like this, but not one that a mirror reports
                absent.parent.mkdir(parents=True, exist_ok=True)
                absent.touch()
        return found

    def _commit(self) -> str | None:
        main = self._repository / "refs" / "main"
        return main.read_text().strip() if main.is_file() else None

    def _present(self, file: str) -> Path | None:
        path = (self.folder or self._repository / "snapshots" / (self._commit() or "none")) / file
        return path if path.is_file() else None

    def _download(self, file: str, commit: str | None) -> Path | None:
        """From the commit that the other files came from."""
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.name, file, revision=commit))
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.HFValidationError, errors.RepositoryNotFoundError:
            raise ConfigError(
                f"embedding.model: `{self.name}` is neither a folder nor a model on huggingface.co"
            ) from None
        except Exception as error:
            if isinstance(error.__cause__, errors.HfHubHTTPError) and error.__cause__.response.status_code == 404:
                return None  # a mirror's, which lacks the hub's header for a missing file
            cause = describe(error).partition("\n")[0]
            raise UnavailableError(
                f"Can't download {file} of `{self.name}` from huggingface.co ({cause})."
                " Offline, set embedding.model to a folder."
            ) from None


def _files_beside(graph: Path) -> set[str]:
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        names = {data[found.end() : found.end() + found[1][0]] for found in _LOCATION.finditer(data)}
    return {name.decode() for name in names if re.fullmatch(rb"\w[\w.-]*", name)}
