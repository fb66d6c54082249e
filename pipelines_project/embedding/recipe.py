"""How a local model wants to be used, as its sentence-transformers files say."""

import json
import re
from dataclasses import dataclass, replace
from typing import get_args

from pipelines_project.config.embedding import DEFAULT_MODEL, EmbeddingSettings, Pooling
from pipelines_project.embedding.contract import own_prefixes
from pipelines_project.embedding.model_files import ModelFiles
from pipelines_project.model.errors import ConfigError, PipelinesError, describe
from pipelines_project.model.text import Json

_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_FOLLOWED_MODULES = {"Transformer", "Pooling", "Normalize"}  # a cosine ignores the last
_BASE_MODEL = re.compile(r"""^base_model:\s*(?:-\s*)?["']?([\w.-]+/[\w.-]+)["']?\s*$""", re.MULTILINE)
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
_DEFAULT_ORIGINS = (DEFAULT_MODEL, "sentence-transformers/all-MiniLM-L6-v2")


@dataclass(frozen=True)
class Recipe:
    pooling: tuple[str, ...] = ()
    """Several are joined end to end. Empty if nothing says how to pool."""
    obstacle: str = ""
    """Why the token states can't be pooled here. The model will do only if its graph gives the finished vector."""
    query_prefix: str = ""
    document_prefix: str = ""
    pools_prefix: bool = True
    lowercases: bool = False
    most_tokens: int | None = None


_MEAN = Recipe(("mean",))


def recipe_for(settings: EmbeddingSettings, files: ModelFiles) -> Recipe:
    try:
        own = Recipe((settings.pooling,)) if settings.pooling else _own(files)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ConfigError(
            f"embedding.model: can't read the sentence-transformers files of `{files.name}`: {describe(error)}"
        ) from None
    return replace(
        own,
        query_prefix=own.query_prefix if settings.query_prefix is None else settings.query_prefix,
        document_prefix=own.document_prefix if settings.document_prefix is None else settings.document_prefix,
    )


def read_json(files: ModelFiles, name: str) -> Json:
    return json.loads(path.read_bytes()) if (path := files.find(name)) else {}


def _own(files: ModelFiles) -> Recipe:
    """An export to ONNX seldom brings those files along, but it names the model that has them."""
    if files.name == DEFAULT_MODEL and not files.folder:
        return _MEAN
    if (recipe := _described(files)).pooling or recipe.obstacle or not (origin := _origin(files)):
        return recipe
    if origin in _DEFAULT_ORIGINS:
        return replace(recipe, pooling=_MEAN.pooling)
    obstacle = f"it comes from `{origin}`, without that model's modules.json and 1_Pooling/config.json"
    try:
        return replace(recipe, obstacle=obstacle) if files.folder else _described(ModelFiles(origin))
    except PipelinesError:
        return replace(recipe, obstacle=f"{obstacle}, which can't be downloaded")


def _origin(files: ModelFiles) -> str | None:
    card = files.find("README.md")
    if card and (named := _BASE_MODEL.search(card.read_text("utf-8-sig", "replace"))):
        return named[1]
    name = read_json(files, "config.json").get("_name_or_path") or ""
    return name if _HUB_NAME.fullmatch(name) and name != files.name else None


def _described(files: ModelFiles) -> Recipe:
    listed = json.loads(path.read_bytes()) if (path := files.find("modules.json")) else []
    folders = {module["type"].rpartition(".")[2]: module["path"] for module in listed}
    pooling = read_json(files, f"{folders.get('Pooling', '1_Pooling')}/config.json")
    modes = pooling.get("pooling_mode") or [mode for flag, mode in _POOLING_FLAGS.items() if pooling.get(flag)]
    modes = (modes,) if isinstance(modes, str) else tuple(modes)
    unknown = sorted((folders.keys() - _FOLLOWED_MODULES) | (set(modes) - set(get_args(Pooling))))
    obstacle = f"it needs {' and '.join(unknown)}" if unknown else ""
    if listed and not (modes or obstacle):
        obstacle = "it has modules.json, but no pooling settings"
    model, transformer = (
        read_json(files, "config_sentence_transformers.json"),
        read_json(files, "sentence_bert_config.json"),
    )
    query, document = own_prefixes(model.get("prompts") or {}, model.get("default_prompt_name"))
    return Recipe(
        modes,
        obstacle,
        query_prefix=query,
        document_prefix=document,
        pools_prefix=pooling.get("include_prompt", True),
        lowercases=transformer.get("do_lower_case", False),
        most_tokens=int(transformer.get("max_seq_length") or 0) or None,
    )
