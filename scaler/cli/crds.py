import sys
from typing import Annotated

import typer


def crds(
    guard: Annotated[
        bool,
        typer.Option(
            "--guard",
            help="Add the policy that keeps controllers from deleting busy pods (Kubernetes 1.30+).",
        ),
    ] = False,
) -> None:
    """Print the CustomResourceDefinitions.

    Install them with: scaler crds | kubectl apply --server-side -f -
    """
    import yaml

    from scaler.api.crds import definitions
    from scaler.api.guard import guard_policy

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

    documents = [*definitions(), *(guard_policy() if guard else ())]
    yaml.dump_all(documents, sys.stdout, Dumper, sort_keys=False, explicit_start=True, width=110)
