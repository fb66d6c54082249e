"""Whether a directory is well, from its row in `origins.report`. Anyone may see the UI, so these name nobody."""

from datetime import timedelta

from pipelines_project.model.text import Json
from pipelines_project.monitoring.asset_checks import Finding


def memberships_fresh(row: Json) -> Finding:
    """The directory was read recently enough for its memberships to count; without a limit, within a day."""
    if row["read_at"] is None:
        return Finding(False, "It has never been read to the end.", {})
    age, limit = timedelta(seconds=row["age_seconds"]), timedelta(seconds=row["max_age_seconds"] or 86_400)
    summary = f"It was read {age} ago. The limit is {limit}."
    return Finding(age <= limit and not row["expired"], summary, {"age_seconds": row["age_seconds"]})


def nobody_held(row: Json) -> Finding:
    """The directory didn't lose most of its people at once."""
    remedy = " They read only what is public. If they really have left, launch with `allow_empty: true`."
    summary = f"People held: {row['held']:,}.{remedy if row['held'] else ''}"
    return Finding(not row["held"], summary, {"held": row["held"]})


def no_ambiguous_names(row: Json) -> Finding:
    """No address belongs to several people, or to several groups."""
    summary = f"Ambiguous names: {row['ambiguous']:,}.{' `pipelines status` lists them.' if row['ambiguous'] else ''}"
    return Finding(not row["ambiguous"], summary, {"ambiguous": row["ambiguous"]})
