"""The Airflow connection to DataHub. Importing this module loads no HTTP client."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..compat import BaseHook
from ..errors import InputError

if TYPE_CHECKING:
    from ..datahub.client import DataHubClient


class DataHubHook(BaseHook):
    """Gives a `DataHubClient` for a plain HTTP connection.

    The host is the URL of DataHub's metadata service, and the password an access token. The extras ``timeout``
    (seconds) and ``retries`` are optional.

    :param datahub_conn_id: The connection's id.
    """

    def __init__(self, datahub_conn_id: str = "datahub_default") -> None:
        super().__init__()
        self.datahub_conn_id = datahub_conn_id

    def get_conn(self) -> DataHubClient:
        from ..datahub.client import DataHubClient
        from ..http import connection_url

        connection = self.get_connection(self.datahub_conn_id)
        extra = connection.extra_dejson
        url = connection_url(connection, "https" if connection.conn_type == "https" else "http")
        try:
            limits: dict[str, Any] = {
                name: kind(extra[name]) for name, kind in (("timeout", float), ("retries", int)) if name in extra
            }
            return DataHubClient(url, connection.password, **limits)
        except (TypeError, ValueError) as error:
            problem = "Write the extras 'timeout' and 'retries' as numbers."
            raise InputError(f"Connection {self.datahub_conn_id!r}: {problem}") from error
        except InputError as error:
            raise InputError(f"Connection {self.datahub_conn_id!r}: {error}") from error
