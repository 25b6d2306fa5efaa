"""What a 429 from one host means for the others on its IP address."""

from collections.abc import Iterable
from dataclasses import dataclass

SEVERAL = 3
WINDOW = 60.0


@dataclass(frozen=True, slots=True)
class Complaint:
    """A host's latest 429."""

    address: str
    host: str
    at: float
    wait: float

    @property
    def expires_at(self) -> float:
        return self.at + max(self.wait, WINDOW)


class Neighbours:
    """Sharing an address slows nobody. Only complaints do."""

    def __init__(self) -> None:
        self._complaints: dict[str, dict[str, Complaint]] = {}

    def add(self, complaints: Iterable[Complaint]) -> None:
        for complaint in complaints:
            by_host = self._complaints.setdefault(complaint.address, {})
            if complaint.at >= by_host.get(complaint.host, complaint).at:
                by_host[complaint.host] = complaint

    def expire(self, now: float) -> None:
        live = [c for hosts in self._complaints.values() for c in hosts.values()]
        self._complaints.clear()
        self.add(complaint for complaint in live if complaint.expires_at > now)

    def crowded(self, address: str | None, host: str, now: float) -> bool:
        """Whether another host on the address has complained of late."""
        return any(c.host != host and now - c.at < WINDOW for c in self._on(address))

    def paused_until(self, address: str | None) -> float:
        """Several complaints pause the address, for as long as that many of them asked."""
        complaints = self._on(address)
        if len(complaints) < SEVERAL:
            return 0.0
        latest = max(c.at for c in complaints)
        waits = sorted(c.wait for c in complaints if latest - c.at < WINDOW)
        # A straggler moves the window on, and must not lift a pause that several still ask for.
        asked = sorted(c.at + c.wait for c in complaints)[-SEVERAL]
        return max(asked, latest + waits[-SEVERAL]) if len(waits) >= SEVERAL else asked

    def _on(self, address: str | None) -> list[Complaint]:
        by_host = self._complaints.get(address) if address else None
        return list(by_host.values()) if by_host else []
