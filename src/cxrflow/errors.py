"""The one error that users are meant to see."""


class InputError(Exception):
    """Something the user can mend. The message says where, why and how; `cause` is for programs."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message

    def __str__(self) -> str:
        return self.message
