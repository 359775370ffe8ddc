"""The objects under inspection, and which of them a reference means."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from scaler.kube.resources import Json
from scaler.targets.templates import dig


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    document: Json
    #: None for an object that is stored in a cluster.
    file: str | None = None

    @property
    def kind(self) -> str:
        return text_at(self.document, "kind")

    @property
    def name(self) -> str:
        return text_at(self.document, "metadata", "name")

    @property
    def namespace(self) -> str:
        """Empty if it is left to whoever applies the file, or the kind has none."""
        cluster_wide = self.kind == "ClusterTriggerAuthentication"
        return "" if cluster_wide else text_at(self.document, "metadata", "namespace")

    def __str__(self) -> str:
        return f"{self.kind} `{self.name}`"


def text_at(document: object, *path: str) -> str:
    return found if isinstance(found := dig(document, *path), str) else ""


class Library:
    def __init__(self, entries: Iterable[Entry], complete: Iterable[str] = ()) -> None:
        #: The kinds of which an object that is not here does not exist.
        self.complete = frozenset(complete)
        self._named: dict[tuple[str, str], list[Entry]] = {}
        for entry in entries:
            self._named.setdefault((entry.kind.lower(), entry.name), []).append(entry)

    def namesakes(self, kind: str, name: str) -> Sequence[Entry]:
        return self._named.get((kind.lower(), name), ())

    def find(self, kind: str, name: str, source: Entry) -> Entry | None:
        """None if it is elsewhere, or if none is nearest of several, as in a folder of overlays."""
        namespace = "" if kind == "ClusterTriggerAuthentication" else source.namespace
        named = self.namesakes(kind, name)
        exact = [each for each in named if each.namespace == namespace]
        for found in (
            [each for each in exact if each.file == source.file],
            [each for each in named if each.file == source.file and "" in (each.namespace, namespace)],
            [each for each in exact if _folder(each) == _folder(source)],
            exact,
        ):
            if found:
                return found[0] if len(found) == 1 else None
        return None


def _folder(entry: Entry) -> PurePath:
    return PurePath(entry.file or "").parent
