"""Copies of the index in other systems, each kept up by following the change feed."""

from pipelines_project.targets.conditions import Above, AnyOf, Filter
from pipelines_project.targets.contract import Point, Target
from pipelines_project.targets.filtering import filter_for, filter_in

__all__ = ["Above", "AnyOf", "Filter", "Point", "Target", "filter_for", "filter_in"]
