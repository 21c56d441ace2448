"""The operator that uploads shape files to Ontos as semantic models."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..tasks.base import SettingsOperator, no_retry_on_bad_input, resolve_paths

if TYPE_CHECKING:
    from ..compat import Context


class OntosPushShapesOperator(SettingsOperator):
    """Validate shape files, and create or replace their models in Ontos. A retry finishes an interrupted push.

    It returns each model's name with ``created``, ``updated`` or ``unchanged``.

    :param shape_files: Files, or folders of them. A relative path is looked for beside the DAG's file first.
        (templated)
    :param ontos_conn_id: The connection to Ontos. (templated)
    :param allow_mistakes: Push ill-formed shapes and unknown terms too.
    :param validate_only: Validate and compare, but change nothing.
    """

    template_fields: Sequence[str] = ("shape_files", "ontos_conn_id")

    def __init__(
        self,
        *,
        shape_files: Sequence[str | os.PathLike[str]],
        ontos_conn_id: str = "ontos_default",
        allow_mistakes: bool = False,
        validate_only: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.shape_files = shape_files
        self.ontos_conn_id = ontos_conn_id
        self.allow_mistakes = allow_mistakes
        self.validate_only = validate_only

    def execute(self, context: Context) -> dict[str, str]:
        from ..hooks.ontos import OntosHook
        from ..ontos.push import push_shapes

        with no_retry_on_bad_input():
            self._convert_arguments()
            client, paths = OntosHook(self.ontos_conn_id).get_conn(), resolve_paths(self, self.shape_files)
            pushed = push_shapes(client, paths, allow_mistakes=self.allow_mistakes, dry_run=self.validate_only)
        for each in pushed:
            self.log.info("%s %s %s.", each.model, "would be" if self.validate_only else "is", each.action)
        return {each.model: each.action.value for each in pushed}
