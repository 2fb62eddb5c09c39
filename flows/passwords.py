"""Keeps the password of the address to which a series is published out of Prefect's records.

Prefect stores the parameters of deployments and runs, and shows them in its UI. So they hold `***`
in the password's place, and the password travels in the environment of the process that runs them.
"""

import os

from grasp_data.errors import HIDDEN, PASSWORD_IN_ADDRESS, without_passwords
from hardgrasp.pipeline.errors import BuildError

PASSWORD_VARIABLE = "HARDGRASP_PUBLISH_PASSWORD"
"""The environment variable that holds the password for an address that has `***` in its place."""


def with_password_set_aside(address: str) -> str:
    """Moves an address's password into the environment, and returns the address with `***`."""
    login = PASSWORD_IN_ADDRESS.search(address)
    if login and login["password"] != HIDDEN:
        os.environ[PASSWORD_VARIABLE] = login["password"]
    return without_passwords(address)


def with_password(address: str) -> str:
    """Returns the address with the environment's password, if it has `***` in place of one."""
    login = PASSWORD_IN_ADDRESS.search(address)
    if not login or login["password"] != HIDDEN:
        return address
    if PASSWORD_VARIABLE not in os.environ:
        raise BuildError(f"{address} needs its password: set {PASSWORD_VARIABLE} where it runs")
    start, end = login.span("password")
    return address[:start] + os.environ[PASSWORD_VARIABLE] + address[end:]
