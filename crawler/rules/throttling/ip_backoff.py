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

    def add(self, complaints: Iterable[IpBackoff]) -> None:
        for complaint in complaints:
            by_host = self._backoffs.setdefault(complaint.address, {})
            if complaint.at >= by_host.get(complaint.host, complaint).at:
                by_host[complaint.host] = complaint

    def expire(self, now: float) -> None:
        live = [c for hosts in self._backoffs.values() for c in hosts.values()]
        self._backoffs.clear()
        self.add(complaint for complaint in live if complaint.expires_at > now)

    def crowded(self, address: str | None, host: str, now: float) -> bool:
        """Whether another host on the address has asked for a pause of late."""
        return any(c.host != host and now - c.at < WINDOW for c in self._on(address))

    def paused_until(self, address: str | None) -> float:
        """Several hosts that ask for a pause stop the address, for as long as that many of them
        asked.
        """
        complaints = self._on(address)
        if len(complaints) < SEVERAL:
            return 0.0
        latest = max(c.at for c in complaints)
        waits = sorted(c.wait for c in complaints if latest - c.at < WINDOW)
        # A straggler moves the window on, and must not lift a pause that several still ask for.
        asked = sorted(c.at + c.wait for c in complaints)[-SEVERAL]
        return max(asked, latest + waits[-SEVERAL]) if len(waits) >= SEVERAL else asked

    def _on(self, address: str | None) -> list[IpBackoff]:
        by_host = self._backoffs.get(address) if address else None
        return list(by_host.values()) if by_host else []
