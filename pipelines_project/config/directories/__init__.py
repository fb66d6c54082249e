"""The `directories` section. This is the one registry of their types."""

from pipelines_project.config.directories.base import DirectorySettings

AnyDirectory = DirectorySettings
