from pipelines_project.sources.confluence.settings import ConfluenceSettings
from pipelines_project.sources.resource import BuiltInSource


class ConfluenceSource(BuiltInSource):
    source_type = "confluence"
    icon = "confluence"

    @staticmethod
    def describe(settings: ConfluenceSettings) -> tuple[str, str]:
        spaces = f" ({', '.join(settings.space_keys)})" if settings.space_keys else ""
        return "Confluence site", settings.base_url + spaces
