"""Names a robot by its address, so that the usual ways to spell one lead to the same store."""

THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def name_by_address(host: str, port: int) -> str:
    host = host.lower().strip("[]").removesuffix(".")
    return f"{'localhost' if host in THIS_MACHINE else host}_{port}"
