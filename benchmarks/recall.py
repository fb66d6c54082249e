"""How often the answer is in the top five, and first, on a question set in SQuAD's format, an article per document.

python -m benchmarks.recall QUESTIONS.json [--peers-python PYTHON] [--postgres URL]
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.measuring import PEERS, PIPELINES, measure, new_project
from pipelines_project.config import load_settings
from pipelines_project.model.access import ADMIN
from pipelines_project.search import Searcher
from pipelines_project.store import Store


def main(options: argparse.Namespace, folder: Path) -> None:
    (docs := folder / "docs").mkdir()
    questions, answers = [], []
    for number, article in enumerate(json.loads(options.questions.read_text())["data"]):
        text = "\n\n".join(paragraph["context"] for paragraph in article["paragraphs"])
        (docs / f"{number}.txt").write_text(text)
        for asked in (asked for paragraph in article["paragraphs"] for asked in paragraph["qas"]):
            questions.append(asked["question"])
            answers.append((asked["answers"][0]["text"], " ".join(text.split())))

    def report(name: str, found: list[list[str]]) -> None:
        right = [
            [answer in chunk and " ".join(chunk.split()) in article for chunk in chunks]
            for (answer, article), chunks in zip(answers, found, strict=True)
        ]
        first, top_five = (sum(any(each[:depth]) for each in right) / len(right) for depth in (1, 5))
        print(f"{name:36} top five {top_five:.1%}  first {first:.1%}", flush=True)

    for name, postgres in [("sqlite", None), *([("postgres", options.postgres)] * bool(options.postgres))]:
        root = new_project(folder / f"recall-{name}", docs, "local", postgres)
        measure([*PIPELINES, "sync"], root)
        settings = load_settings(root / "agent.yaml")
        searcher = Searcher(Store.open(settings), settings)
        for mode in ("hybrid", "keyword", "vector"):
            found = [[hit["content"] for hit in searcher.search(each, ADMIN, 5, mode)] for each in questions]
            report(f"pipelines, {name}, {mode}", found)
    (asked_file := folder / "questions.json").write_text(json.dumps(questions))
    for peer in ("langchain", "llamaindex", "cocoindex") if options.peers_python else ():
        for size in ("2000", "800"):
            state = folder / f"{peer}-{size}"
            measure([options.peers_python, PEERS / f"with_{peer}.py", docs, state, "--chunk-size", size])
            found = measure([options.peers_python, PEERS / "nearest_chunks.py", state, asked_file]).output
            report(f"{peer}, {size} characters", json.loads(found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--peers-python", type=lambda path: Path(path).absolute())
    parser.add_argument("--postgres", help="a server on which a database may be created")
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
