import psutil

from pipelines_project.model.content import File
from pipelines_project.model.errors import RecordError

MAX_CONTENT_BYTES = 1 << 20


def read_all(extractor, files):
    batch = [(name, File(name, data)) for name, data in files.items()]
    return dict(result for results in extractor.stream([batch]) for result in results)


def read_one(extractor, name, data, content_type=None):
    [[(_, result)]] = extractor.stream([[(0, File(name, data, content_type))]])
    if isinstance(result, RecordError):
        raise result
    return result


def parsers(parent=None):
    children = psutil.Process(parent).children()
    return {child for child in children if is_alive(child) and "extraction.parser_process" in " ".join(child.cmdline())}


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
