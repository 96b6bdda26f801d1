"""The two ways in which a measurement gives no figure."""


class Missing(Exception):
    """A peer or an input is not there. The message says how to get it."""


class Failed(Exception):
    """A run gave the wrong result, so its time means nothing."""


def require(condition: bool, fault: str) -> None:
    if not condition:
        raise Failed(fault)
