"""What all of one object's triggers may use together while their parameters are resolved."""

from scalers.limits import CREDENTIALS, DOCUMENTS, LOOKUPS, LimitError

_SUBJECT = "what the triggers read"


class Budget:
    """Once it is spent it admits no further source, so those are neither fetched nor kept."""

    def __init__(self) -> None:
        self._characters = self._lookups = 0

    def admit(self, sources: int) -> None:
        """Before a source is added that would make so many."""
        self.spend(0)
        if sources > DOCUMENTS.most:
            raise LimitError(f"{_SUBJECT} {DOCUMENTS.fault()}")

    def spend(self, characters: int) -> None:
        self._characters += characters
        if self._characters > CREDENTIALS.most:
            raise LimitError(f"{_SUBJECT} {CREDENTIALS.fault()}")

    def look_up(self) -> None:
        self._lookups += 1
        if self._lookups > LOOKUPS.most:
            raise LimitError(f"expanding $(...) takes more than {LOOKUPS}")
