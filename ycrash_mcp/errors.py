"""Failures that the user can act on."""


class UserError(Exception):
    """The message names the cause and the fix, and holds no secret: it is shown as it is."""


class NothingFound(UserError):
    """The input holds no record of the kind that an analyzer reads."""
