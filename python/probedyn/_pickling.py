"""What a pickle calls, since the extension's own functions cannot be pickled."""

from typing import Any

from . import _core


def rebuild(name: str, keywords: dict[str, Any], state: bytes | None = None) -> Any:
    made = getattr(_core, name)(**keywords)
    if state is not None:
        made._restore(state)
    return made
