"""import-linter orders the packages. This holds the modules inside them."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_even_inside_a_function():
    graph = grimp.build_graph("effrob", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # names the cycle, if there is one
    assert order.index("effrob.models.catalogue") < order.index("effrob.models.library")
