"""A hash of a user's function that follows its code, found where possible without running its module."""

import ast
import inspect
import sys
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from pipelines_project.config.user_code import import_named
from pipelines_project.model.text import digest


def code_fingerprint(function: str, root: Path) -> str:
    """Covers the function and what it uses from its own module, but not comments, layout or its neighbours."""
    module, _, name = function.partition(":")
    if str(root) not in sys.path:
        sys.path.append(str(root))
    code = _code_behind(module, name.partition(".")[0])
    if not code:  # defined in another module, or nowhere, which the import reports
        found = inspect.unwrap(import_named(function, root))
        code = _code_behind(getattr(found, "__module__", module), getattr(found, "__name__", name))
    return digest(f"{function}\n{code}")


def _code_behind(module: str, name: str) -> str:
    try:
        spec = find_spec(module)
        bindings = _bindings(Path(spec.origin).read_bytes()) if spec and spec.origin else []
    except Exception:  # missing, broken or compiled
        return ""
    pending, seen, used = [name], {name}, set()
    while pending:
        wanted = pending.pop()
        for statement, names in bindings:
            if wanted in names and statement not in used:
                used.add(statement)
                pending += _names_in(statement) - seen
                seen.update(pending)
    return "\n".join(ast.unparse(statement) for statement, _ in bindings if statement in used)


@lru_cache(16)  # every step of a run asks
def _bindings(source: bytes) -> list[tuple[ast.stmt, set[str]]]:
    return [(statement, _names_set_by(statement)) for statement in ast.parse(source).body]


def _names_set_by(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {statement.name}
        case ast.Assign(targets=targets):
            return _names_in(*targets)
        case ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            return _names_in(target)
    # A loop, a branch or a call such as `WORDS.add(...)` may change or define anything that it mentions.
    return _names_in(statement) | {node.name for node in ast.walk(statement) if isinstance(node, ast.FunctionDef)}


def _names_in(*trees: ast.AST) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
