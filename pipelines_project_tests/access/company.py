"""A company as its administrators see it, for a fake directory to serve."""

from dataclasses import dataclass, field


@dataclass(eq=False)
class User:
    name: str
    is_disabled: bool = False
    is_guest: bool = False

    def __post_init__(self):
        self.id = f"id-of-{self.name}"
        self.email = f"{self.name}@{'partner.example' if self.is_guest else 'example.com'}"
        self.alias = f"{self.name}.old@example.com"


@dataclass(eq=False)
class Team:
    name: str
    members: list = field(default_factory=list)
    """Users, teams, and whatever else the vendor allows."""
    owners: list | None = None
    """Only a Microsoft 365 group has them."""
    is_hidden: bool = False

    def __post_init__(self):
        self.id, self.email = f"group-{self.name}", f"{self.name}@example.com"


@dataclass(frozen=True)
class Owners:
    team: Team


@dataclass(eq=False)
class SiteGroup:
    number: int
    title: str
    members: list = field(default_factory=list)


EVERYONE = "everyone but guests"
