"""Logs an exception that nothing expected."""

import traceback

import structlog

log = structlog.get_logger()


def log_defect(error: BaseException, **where: str) -> str:
    """Returns words for status. The exception's text is left out of both: it may quote a credential."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    name = type(error).__name__
    log.error("internal error", **where, error=name, stack="".join(traceback.format_tb(error.__traceback__)))
    return f"internal error ({name}); the daemon's log says where"
