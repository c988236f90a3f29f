"""One exception for each of the library's statuses."""


class Error(Exception):
    """A call failed. The message is the library's."""


class InvalidArgumentError(Error, ValueError):
    """The caller made a mistake, and nothing was written."""


class UnsupportedError(Error, TypeError):
    """The op or the device lacks this dtype or feature."""


class UnavailableError(Error, RuntimeError):
    """The backend is known, but its driver or device is missing."""


class OutOfMemoryError(Error, MemoryError):
    """The device, the host or the context's memory limit has run out."""


class DeviceError(Error, RuntimeError):
    """The driver reported a failure."""


_BY_STATUS = {
    1: InvalidArgumentError,
    2: UnsupportedError,
    3: UnavailableError,
    4: OutOfMemoryError,
    5: DeviceError,
}


def exception_for(status: int) -> type[Error]:
    """Return the exception that the extension raises for the xg_status `status`."""
    return _BY_STATUS.get(status, Error)
