"""Where a local model's files are: in a folder, in the hub's cache, or still on the hub."""

from pathlib import Path

from pipelines_project.model.errors import ConfigError, UnavailableError, describe

MODEL_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER_FILE = "tokenizer.json"


def find_model(name: str, folder: Path | None) -> tuple[Path, Path]:
    """The ONNX file, int8 if there is one, and the tokenizer. Only a first use touches the network."""
    found = at_hand(name, folder) or (None if folder else _within(_download(name)))
    if found is None:
        raise ConfigError(f"embedding.model: `{name}` needs {TOKENIZER_FILE} and one of {', '.join(MODEL_FILES)}")
    return found


def at_hand(name: str, folder: Path | None) -> tuple[Path, Path] | None:
    return _within(folder or _cached(name))


def _within(folder: Path | None) -> tuple[Path, Path] | None:
    if folder is None or not (folder / TOKENIZER_FILE).is_file():
        return None
    return next(((folder / name, folder / TOKENIZER_FILE) for name in MODEL_FILES if (folder / name).is_file()), None)


def _cached(name: str) -> Path | None:
    # The cache's layout is documented; importing the hub's client to read it would slow every search.
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    main = repository / "refs" / "main"
    return repository / "snapshots" / main.read_text().strip() if main.is_file() else None


def _download(name: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    try:
        folder = Path(hf_hub_download(name, TOKENIZER_FILE)).parent
        for candidate in MODEL_FILES:
            try:
                hf_hub_download(name, candidate)
                break
            except errors.RemoteEntryNotFoundError:
                continue
    except (errors.HFValidationError, errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError):
        raise ConfigError(f"embedding.model: `{name}` is neither a folder nor a model on huggingface.co") from None
    except Exception as error:
        cause = describe(error).partition("\n")[0]
        raise UnavailableError(
            f"Can't download `{name}` from huggingface.co ({cause}). Offline, set embedding.model to a folder."
        ) from None
    return folder
