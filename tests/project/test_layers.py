"""`make lint` checks the layers package by package. This looks for circles module by module."""

from graphlib import TopologicalSorter

import pytest


@pytest.mark.slow
def test_no_module_of_the_engine_imports_itself_by_way_of_others(checkout, monkeypatch):
    import grimp

    monkeypatch.syspath_prepend(checkout)
    graph = grimp.build_graph("chemlab_gym", cache_dir=None)
    engine = graph.find_descendants("chemlab_gym.engine")
    imports = {module: graph.find_modules_directly_imported_by(module) & engine for module in engine}
    order = list(TopologicalSorter(imports).static_order())  # a circle raises, and names its modules
    assert order.index("chemlab_gym.engine.lowering") < order.index("chemlab_gym.engine.jit.compiler")
