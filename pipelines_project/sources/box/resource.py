from pipelines_project.sources.box.settings import BoxSettings
from pipelines_project.sources.resource import BuiltInSource


class BoxSource(BuiltInSource):
    source_type = "box"
    icon = "box"

    @staticmethod
    def describe(settings: BoxSettings) -> tuple[str, str]:
        return "Box folder", settings.folder_id
