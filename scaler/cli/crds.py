import sys


def crds() -> None:
    """Print the CustomResourceDefinitions.

    Install them with: scaler crds | kubectl apply --server-side -f -
    """
    import yaml

    from scaler.api.crds import definitions

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

    yaml.dump_all(definitions(), sys.stdout, Dumper, sort_keys=False, explicit_start=True, width=110)
