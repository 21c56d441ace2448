"""No modules import each other in a circle. Imports inside functions count, and those only for type checking do not."""

from graphlib import TopologicalSorter

import grimp


def test_the_modules_can_be_ordered_so_that_each_imports_only_earlier_ones():
    graph = grimp.build_graph("airflow_provider_ontos_dq", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    order = list(TopologicalSorter(imports).static_order())  # Its CycleError names the modules of a circle.

    assert order.index("airflow_provider_ontos_dq.model.plan") < order.index("airflow_provider_ontos_dq.compiler.build")
