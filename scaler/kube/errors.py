"""What can go wrong with the API server."""


class KubeError(Exception):
    """Its text is one line, fit for a condition or the terminal."""


class ConfigError(KubeError):
    """The kubeconfig or the service account is unusable."""


class UnreachableError(KubeError):
    """No answer came, so a write may or may not have landed."""


class FencedError(UnreachableError):
    """The write was not sent, since it is not this process's to make."""


class ApiError(KubeError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class NotFoundError(ApiError):
    pass


class ConflictError(ApiError):
    """The object has changed since it was read."""


def from_status(status: int, message: str) -> ApiError:
    kind = {404: NotFoundError, 409: ConflictError}.get(status, ApiError)
    return kind(status, one_line(message) or f"the API server answered with HTTP {status}")


def one_line(text: object) -> str:
    return " ".join(str(text).split())[:1000]
