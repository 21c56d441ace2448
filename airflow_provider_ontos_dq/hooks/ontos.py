"""The Airflow connection to Ontos. Importing this module loads no HTTP client."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..compat import BaseHook
from ..errors import InputError, OntosDqError
from ..ontos.connection_form import EXTRA_FIELDS, FIELD_BEHAVIOUR
from ..ontos.login import READ, missing_rights

if TYPE_CHECKING:
    from ..ontos.client import OntosClient


class OntosHook(BaseHook):
    """Gives an `OntosClient` for a connection of type ``ontos``.

    The host is the app's URL. With a login, the password is that service principal's OAuth secret, and the extra
    ``workspace_url`` says where to exchange it for tokens. Without one, the password is a bearer token.

    :param ontos_conn_id: The connection's id.
    """

    conn_name_attr = "ontos_conn_id"
    default_conn_name = "ontos_default"
    conn_type = "ontos"
    hook_name = "Ontos"

    def __init__(self, ontos_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.ontos_conn_id = ontos_conn_id
        self._client: OntosClient | None = None

    def get_conn(self) -> OntosClient:
        """Return the client. It is the same on every call, so that connections and tokens are reused."""
        if self._client is None:
            try:
                self._client = _client_of(self.get_connection(self.ontos_conn_id))
            except InputError as error:
                raise InputError(f"Connection {self.ontos_conn_id!r}: {error}") from error
        return self._client

    def test_connection(self) -> tuple[bool, str]:
        """Test that the role can read shapes and contracts. The message names every right that is missing."""
        try:
            client = self.get_conn()
            granted, version = client.permissions(), client.version()
        except OntosDqError as error:
            return False, str(error)
        gaps = missing_rights(granted)
        rights = " ".join(gaps.values()) or "The role can read, publish and promote."
        return READ not in gaps, f"Logged in to Ontos {version}. {rights}"

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        """Return the labels of the connection form, for Airflow 2.11."""
        return {key.replace("-", "_"): value for key, value in FIELD_BEHAVIOUR.items()}

    @classmethod
    def get_connection_form_widgets(cls) -> dict[str, Any]:
        """Return the extra fields of the connection form, for Airflow 2.11, whose web server has these packages."""
        from importlib import import_module

        forms, widgets = import_module("wtforms"), import_module("flask_appbuilder.fieldwidgets")
        return {
            name: (forms.IntegerField if "integer" in field["schema"]["type"] else forms.StringField)(
                field["label"], widget=widgets.BS3TextFieldWidget(), validators=[forms.validators.Optional()]
            )
            for name, field in EXTRA_FIELDS.items()
        }


def _client_of(connection: Any) -> OntosClient:
    from ..http import connection_url
    from ..ontos.client import OntosClient
    from ..ontos.login import BearerToken, Login, ServicePrincipal

    extra = connection.extra_dejson
    url = connection_url(connection, "https")
    login: Login | None = None
    if connection.login:
        if not connection.password or not extra.get("workspace_url"):
            raise InputError(
                "OAuth needs the secret as the password, and the extra 'workspace_url'. "
                "To use a bearer token, leave the login empty."
            )
        login = ServicePrincipal(str(extra["workspace_url"]), connection.login, connection.password)
    elif connection.password:
        login = BearerToken(connection.password)
    return OntosClient(url, login, timeout=_number(extra, "timeout"), retries=int(_number(extra, "retries")))


def _number(extra: dict[str, Any], name: str) -> float:
    value = extra.get(name)
    text = str(EXTRA_FIELDS[name]["schema"]["default"] if value in (None, "") else value)
    if not text.replace(".", "", 1).isdecimal():
        raise InputError(f"The extra {name!r} is {value!r}. Write a number that is not negative.")
    return float(text)
