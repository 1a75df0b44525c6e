"""What `vecinos serve` offers, and to whom. The rules for an address beyond loopback are here."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vecinos.errors import VecinosError
from vecinos.server.guards import LOOPBACK_NAMES
from vecinos.server.running import is_loopback

TOKEN_VARIABLE, SHORTEST_TOKEN = "VECINOS_TOKEN", 16
MOST_ROWS = 10_000


@dataclass(frozen=True)
class Settings:
    """`allowed_hosts` are names in the Host header, such as the one that a proxy passes on."""

    host: str = "127.0.0.1"
    token: str | None = field(default=None, repr=False)
    allowed_hosts: Sequence[str] = ()
    explain: bool | None = None  # whether to offer the routes that give away training rows
    max_body: int = 10_000_000
    max_queue: int = 64

    def __post_init__(self) -> None:
        if self.is_exposed and self.token is None:
            raise VecinosError(
                "other computers can reach {address!r}, so the server needs a token; put one in "
                "the environment variable {variable}, or in a file named by --token-file",
                address=self.allowed_hosts[0] if is_loopback(self.host) else self.host,
                variable=TOKEN_VARIABLE,
            )
        if self.token is not None and (
            len(self.token) < SHORTEST_TOKEN or not all("!" <= c <= "~" for c in self.token)
        ):
            raise VecinosError(
                "the token must be {n} or more ASCII characters, with no space; make one with: "
                "{command}",
                n=SHORTEST_TOKEN,
                command='python -c "import secrets; print(secrets.token_urlsafe())"',
            )
        for name in self.allowed_hosts:
            if "/" in name or "*" in name or name.count(":") == 1:
                raise VecinosError(
                    "--allow-host takes one whole name with no port, such as models.example.com; "
                    "got {name!r}",
                    name=name,
                )

    @property
    def is_exposed(self) -> bool:
        """Whether other computers can reach it: directly, or through a proxy that it names."""
        return bool(self.allowed_hosts) or not is_loopback(self.host)

    @property
    def gives_rows(self) -> bool:
        return not self.is_exposed if self.explain is None else self.explain

    @property
    def hosts(self) -> frozenset[str] | None:
        """The names that it answers to. Off loopback it cannot know them, unless it is told."""
        if self.is_exposed and not self.allowed_hosts:
            return None
        return LOOPBACK_NAMES | {n.lower().strip("[]") for n in (self.host, *self.allowed_hosts)}
