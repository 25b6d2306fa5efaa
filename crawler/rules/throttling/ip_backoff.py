"""What a 429 from one host means for the others on its IP address."""

from collections.abc import Iterable
from dataclasses import dataclass

SEVERAL = 3
WINDOW = 60.0


@dataclass(frozen=True, slots=True)
class IpBackoff:
    """A host's latest 429."""

    address: str
    host: str
    at: float
    wait: float

    @property
    def expires_at(self) -> float:
        return self.at + max(self.wait, WINDOW)


class IpBackoffs:
    """Sharing an address slows nobody. Only a host that asks for a pause does."""

    def __init__(self) -> None:
        self._backoffs: dict[str, dict[str, IpBackoff]] = {}

    def add(self, backoffs: Iterable[IpBackoff]) -> None:
        for backoff in backoffs:
            by_host = self._backoffs.setdefault(backoff.address, {})
            if backoff.at >= by_host.get(backoff.host, backoff).at:
                by_host[backoff.host] = backoff

    def expire(self, now: float) -> None:
        live = [b for hosts in self._backoffs.values() for b in hosts.values()]
        self._backoffs.clear()
        self.add(backoff for backoff in live if backoff.expires_at > now)

    def crowded(self, address: str | None, host: str, now: float) -> bool:
        """Whether another host on the address has asked for a pause of late."""
        return any(b.host != host and now - b.at < WINDOW for b in self._on(address))

    def paused_until(self, address: str | None) -> float:
        """Several hosts that ask for a pause stop the address, for as long as that many of them
        asked.
        """
        backoffs = self._on(address)
        if len(backoffs) < SEVERAL:
            return 0.0
        latest = max(b.at for b in backoffs)
        waits = sorted(b.wait for b in backoffs if latest - b.at < WINDOW)
        # A straggler moves the window on, and must not lift a pause that several still ask for.
        asked = sorted(b.at + b.wait for b in backoffs)[-SEVERAL]
        return max(asked, latest + waits[-SEVERAL]) if len(waits) >= SEVERAL else asked

    def _on(self, address: str | None) -> list[IpBackoff]:
        by_host = self._backoffs.get(address) if address else None
        return list(by_host.values()) if by_host else []
