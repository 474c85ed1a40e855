from binding import bound  # noqa: F401
