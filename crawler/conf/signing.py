"""Makes the signer of requests from SIGNING_KEY and SIGNATURE_AGENT."""

from typing import TYPE_CHECKING

from crawler.base.errors import UserError
from crawler.conf.config import Config, Replay
from crawler.conf.typos import wrong

if TYPE_CHECKING:
    from crawler.signing.signer import Signer


def signer_of(config: Config) -> "Signer | None":
    """Returns None if requests go unsigned, or none is sent. Raises UserError for a bad key.

    The key is read here and not kept in the settings, so nothing that shows or sends them has it.
    """
    path, agent = config.signing_key, config.signature_agent
    if config.replay is Replay.ONLY or (path is None and agent is None):
        return None
    if agent is None:
        raise UserError(
            "SIGNING_KEY needs SIGNATURE_AGENT, the origin that publishes its directory"
        )
    if path is None:
        raise UserError("SIGNATURE_AGENT needs SIGNING_KEY, the file that `mannerly keygen` wrote")
    # Most crawls do not sign, and need not wait for these to load.
    from crawler.signing.keys import BadKey, read_key
    from crawler.signing.signer import Signer

    try:
        key = read_key(path.expanduser())
    except BadKey as error:
        raise wrong("SIGNING_KEY", str(path), str(error)) from None
    return Signer(key, agent, dictionary=config.signature_agent_form == "dictionary")
