"""A rewrite may be a redaction, and workers may follow one another."""

import importlib
import json
import os
import random

import pytest

from pipelines_project.agents.rewrites import pages_after_rewrite
from pipelines_project_tests.agents.model_server import agreeable
from pipelines_project_tests.agents.support import llm
from pipelines_project_tests.extraction import samples
from pipelines_project_tests.operations.helpers import dump

SECRET = "8675309"
CODE = f'''
from pipelines_project.agents import Output, Verdict

SEEN = []

def redact(task):
    SEEN.append(("redact", task))
    return Output(text=task.text.replace("{SECRET}", "[number]"), fields={{"redacted": True}})

def shout(task):
    SEEN.append(("shout", task))
    if "BOOM" in task.text:
        raise ValueError(task.text)
    text = task.text.replace("draft", "FINAL")
    return Output(text=text, title="Set by " + task.title, discard="DISCARD" in task.text)

def note(task):
    SEEN.append(("note", task))
    return {{}}

def quote(task):
    SEEN.append(("quote", task))
    return Verdict("SPAM" not in task.text, task.text)

def agree(task):
    SEEN.append(("agree", task))
    return True
'''


@pytest.fixture
def seen(site, module, tmp_path):
    name = module(CODE)
    (tmp_path / f"{name}.py").rename(site.root / f"{name}.py")
    functions = ("redact", "shout", "note", "quote", "agree")
    site.configure(agents={each: {"type": "python", "function": f"{name}:{each}"} for each in functions})
    site.pipeline(transform={"agent": "redact"}, verification={"type": "agent", "agent": "quote"})
    return lambda agent: [task for who, task in importlib.import_module(name).SEEN if who == agent]


def everything_stored(site):
    return dump(site) + "".join(file.read_bytes().decode("latin-1") for file in site.store.files if file.exists())


def test_the_original_is_nowhere_once_the_record_has_passed_or_failed(site, seen):
    site.write("passed.md", f"# Call {SECRET} now\n\nAsk for {SECRET}. " + "Padding. " * 9000)
    site.write("rejected.txt", f"SPAM from {SECRET}")
    site.write("page.html", f"<title>Line {SECRET}</title><p>Ring {SECRET} today</p>")
    site.write("meta.pdf", samples.pdf(samples.line(f"Ring {SECRET}"), title=f"Case {SECRET}".encode()))
    site.write("plain.md", "# Opening hours\n\nNine to five.")
    site.sync()
    assert all(SECRET in task.text for task in seen("quote") if task.name != "plain.md")
    assert SECRET not in everything_stored(site)
    titles = {name: document["title"] for name, document in site.documents().items()}
    assert titles == {
        "passed.md": "Call [number] now",
        "page.html": "Line [number]",
        "meta.pdf": "meta.pdf",
        "plain.md": "Opening hours",
    }


def test_adding_a_redactor_takes_the_original_out_of_the_history(site, seen):
    site.pipeline(transform={"agent": "note"})
    site.write("a.md", f"# Call {SECRET}\n\nSoon.")
    site.pipeline(verification={"agent": "agree"})
    site.sync()
    site.pipeline(transform={"agent": "redact"})
    site.sync(outdated=True)
    assert SECRET not in dump(site)


def test_a_models_messages_never_keep_the_original(sqlite_site, server):
    site = sqlite_site
    site.configure(agents={"redact": llm(server.url, rewrite=True), "review": llm(server.url, outputSchema=None)})
    site.pipeline(transform={"agent": "redact"}, verification={"type": "agent", "agent": "review"})

    def script(call):
        if call.is_judge:
            return {"success": True, "reason": f"{SECRET} is gone"}
        return call.text if "prose" in call.text else {"kind": "memo", "rewritten_text": call.text.replace(SECRET, "…")}

    server.script = script
    site.write("good.txt", f"Ring {SECRET}")
    site.write("bad.txt", f"Answer in prose about {SECRET}")
    run = site.sync()
    assert (run["records_processed"], run["records_failed"], run["input_tokens"]) == (1, 1, 400)
    assert SECRET not in everything_stored(site)


def test_a_new_judge_sees_the_original_and_the_worker_is_not_paid_again(site, seen):
    site.write("a.txt", f"Ring {SECRET}")
    site.sync()
    site.pipeline(verification={"agent": "agree"})
    assert site.sync(outdated=True)["records_processed"] == 1
    assert ([task.text for task in seen("agree")], len(seen("redact"))) == ([f"Ring {SECRET}"], 1)
    assert SECRET not in everything_stored(site)


def test_pages_survive_a_redaction(site, seen):
    site.write(
        "a.pdf",
        samples.pdf(*(samples.line(f"{SECRET} is about {word} today") for word in ("otters", "badgers", "voles"))),
    )
    site.sync()
    assert [site.search(word)[0]["page"] for word in ("otters", "badgers", "voles")] == [1, 2, 3]


def test_pages_follow_scattered_edits_and_reflowing_but_not_a_summary():
    draw = random.Random(1)
    pages = [[f"word{draw.randrange(300)}" for _ in range(200)] for _ in range(30)]
    edited = [[word if draw.random() > 0.1 or at < 3 else "cut out" for at, word in enumerate(page)] for page in pages]
    del edited[7][50:150]

    def joined(pages, space):
        texts = [space.join(page) + "\n\n" for page in pages]
        return "".join(texts), tuple(sum(map(len, texts[:number])) for number in range(len(texts)))

    (before, starts), (after, expected) = joined(pages, "\n"), joined(edited, " ")
    assert pages_after_rewrite(starts, before, after) == expected
    assert pages_after_rewrite(starts, before, "It is a list of words.") == ()


def test_a_chain_runs_in_one_session_and_nothing_later_sees_the_original(site, seen):
    site.pipeline(transform={"agent": ["redact", "shout", "note"]})
    for name, ending in (("a", ""), ("failing", "BOOM"), ("discarded", "DISCARD")):
        site.write(f"{name}.md", f"# Call {SECRET}\n\nThe draft {name}. {ending}")
    run = site.sync()

    assert (run["records_processed"], list(site.dead_letters())) == (2, ["failing.md"])
    assert SECRET not in repr([seen(agent) for agent in ("shout", "note", "quote")])
    assert [(task.title, task.text) for task in seen("note")] == [
        ("Set by Call [number]", "# Call [number]\n\nThe FINAL a. ")
    ]
    (judged,) = (task for task in seen("quote") if task.name == "a.md")
    assert (judged.title, "draft" in judged.text, "FINAL" in judged.output.text) == ("Call [number]", True, True)
    (hit,) = site.search("final")
    assert (hit["title"], hit["metadata"], len(site.sessions("--record", "a.md"))) == (
        "Set by Call [number]",
        {"redacted": True},
        2,
    )
    assert SECRET not in everything_stored(site) and "The draft" not in everything_stored(site)

    site.pipeline(verification={"agent": "agree"})
    site.sync(outdated=True)
    assert (len(seen("note")), SECRET in repr(seen("agree")), len(seen("agree"))) == (1, False, 2)


def test_a_redactor_precedes_a_model_whose_messages_are_kept(site, seen, server):
    server.script = agreeable
    site.configure(agents={"classify": llm(server.url)})
    site.pipeline(transform={"agent": ["redact", "classify"]})
    site.write("a.md", f"# Call {SECRET}\n\nSoon.")
    site.sync()
    assert SECRET not in repr(server.calls) and site.found("soon", "--where", "kind=memo") == ["a.md"]
    assert "Call [number]" in json.dumps(site.sessions()[1]["messages"])


def test_the_path_and_date_reach_only_an_agent_that_asks_and_only_then_cost_a_call(site, seen):
    site.configure(agents={"note": {"inputs": ["path"]}, "agree": {"inputs": ["modified_at"]}})
    site.pipeline(transform={"agent": ["redact", "note"]}, verification={"agent": "agree"})
    path = site.write("hr/a.txt", "alpha")
    site.sync()
    given = [(task.path, bool(task.modified_at)) for agent in ("redact", "note", "agree") for task in seen(agent)]
    assert given == [(None, False), ("hr/a.txt", False), (None, True)]
    os.utime(path, (1e9, 1e9))
    site.sync()
    assert (len(seen("note")), seen("agree")[-1].modified_at[:4]) == (1, "2001")
    (site.docs / "hr").rename(site.docs / "legal")
    site.sync()
    assert seen("note")[-1].path == "legal/a.txt"
